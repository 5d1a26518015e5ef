#!/bin/sh
# Makes a Python environment, or checks the one that is there: python_env.sh peers|hub|lint FOLDER
set -eu
kind=$1
folder=$2

case $kind in
peers)
    modules="torch, torchvision, onnx, onnxruntime, safetensors, hydra, yaml, jsonschema, pytest"
    set -- torchvision onnx onnxruntime safetensors 'hydra-core>=1.3,<1.4' pyyaml jsonschema pytest
    modules="$modules, torchmetrics, transformers, pyarrow, gymnasium, zmq, stable_baselines3"
    set -- "$@" torchmetrics transformers pyarrow 'gymnasium>=1.1' pyzmq stable-baselines3
    modules="$modules, pandas, openpyxl, xlsxwriter"
    set -- "$@" pandas openpyxl xlsxwriter
    modules="$modules, tensorboard, wandb, websocket"
    set -- "$@" tensorboard 'wandb>=0.25' websocket-client
    ;;
hub)
    modules="torch, torchvision, onnx, onnxruntime, safetensors, yaml, pytest, timm, transformers"
    modules="$modules, peft, onnxscript"
    set -- torchvision onnx onnxruntime safetensors pyyaml pytest timm transformers peft
    ;;
lint)
    modules="ruff, mypy"
    set -- 'ruff==0.14.*' 'mypy==1.18.*'
    ;;
*)
    echo "error: no such environment: $kind" >&2
    exit 2
    ;;
esac

if [ -e "$folder" ]; then
    "$folder/bin/python" -c "import $modules" && exit 0
    echo "error: $folder lacks one of $modules; install it there, or remove the folder" >&2
    exit 1
fi

echo "making a Python environment in $folder" >&2
mkdir -p "$(dirname "$folder")"
folder=$(cd "$(dirname "$folder")" && pwd)/$(basename "$folder")
trap 'rm -rf "$folder"' EXIT
trap 'exit 1' HUP INT TERM
if [ "$kind" != lint ] && command -v micromamba >/dev/null; then
    # PyPI's build of PyTorch brings gigabytes of CUDA.
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
        python=3.12 pytorch-cpu "$@"
else
    python3 -m venv "$folder"
    "$folder/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
fi
# conda-forge has only 0.5.6, which gives one bias to two convolutions of the same input.
if [ "$kind" = hub ]; then
    "$folder/bin/python" -m pip install --quiet --disable-pip-version-check 'onnxscript>=0.7'
fi
trap - EXIT
