#!/usr/bin/env bash
# Records what this version promises, as VERSION.txt and VERSION.tar.zst beside this script. Run it by
# `make record-release`, once for a release. tests/cli/compatibility.bats holds later ones to them.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
# shellcheck source=tests/cli/experiments.bash
source "$here/../cli/experiments.bash"
# shellcheck source=tests/compat/names.bash
source "$here/names.bash"

version=$("$KILN" --version | cut -d ' ' -f 2)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/kept"
cd "$scratch/kept"
export KILN_DATA=$scratch/data XDG_STATE_HOME=$scratch/state CUDA_VISIBLE_DEVICES=
# Event files and reports are made again from the journal.
quiet=(loggers.tensorboard=null loggers.report=null threads=1)

# keep NAME ARGUMENT...: a finished run that also has a checkpoint of step 6, and what it measures.
keep() {
    "$KILN" train "${@:2}" "${quiet[@]}" "run_dir=runs/$1" log_interval=3 \
        'callbacks.checkpoint={every_steps: 6, keep: 99}' >/dev/null 2>&1
    find "runs/$1/checkpoints" -name 'step-*' ! -name step-6.ckpt -delete
    "$KILN" eval "runs/$1" --json >"runs/$1.json" 2>/dev/null
}

for task in "${ALL_TASKS[@]}"; do
    experiment "$task"
    keep "$task" "$task.yaml" ema_decay=0.5 scheduler=cosine_annealing
done
keep steered classification.yaml 'thaw={0: {}}' \
    'callbacks.observe={weights: "*", tensors: pred, statistics: [norm, histogram, points], every_steps: 6}' \
    'callbacks.trend={monitor: train/loss, window: 3, tolerance: 100, action: thaw}'

for i in {1..40}; do echo "$((i * 7 % 11)),$((i % 3))x,$((i * 7 % 11 * 2 + i % 3))"; done | sed '1i size,kind,price' >table.csv
keep table regression.yaml 'dataset={table: {path: table.csv, target: price}}' max_steps=9

seq 400 | xargs -n 10 >text.txt
text=(language_model.yaml 'dataset={text: {path: text.txt, max_length: 6}}' 'tokenizer={bpe: {vocab_size: 270}}')
"$KILN" data prepare "${text[@]}" -o shards >/dev/null 2>&1
keep shards "${text[@]}" dataset.path=shards max_steps=9

"$KILN" train regression.yaml -m lr=0.01,0.02 "${quiet[@]}" run_dir=sweep max_wall_time_sec=1e-9 >/dev/null 2>&1 ||
    (($? == 75))

mkdir -p plugins/include
cp "$here"/../../examples/plugins/* plugins
"$KILN" header >plugins/include/kiln.h

promised_names | LC_ALL=C sort -u >"$here/$version.txt"
find . -name .lock -delete
tar --create --owner=0 --group=0 --numeric-owner --sort=name . | zstd -qf -19 -o "$here/$version.tar.zst"
