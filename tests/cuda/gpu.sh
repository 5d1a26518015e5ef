#!/bin/bash
# What to run on a real GPU. `make gpu-check` and `make gpu-bench` call it, and so does the bundle.
#
# usage: gpu.sh PROGRAMS check|bench [OPTION...]
# PROGRAMS is the build folder. PYTHON names a Python that has PyTorch.
set -u
here=$(dirname "$(realpath "$0")")
programs=$(realpath "$1")
export KILN=$programs/kiln MAKE_DATA=$programs/tests/make_data

check() {
    local failed=()
    "$KILN" doctor
    if "$KILN" doctor --json | grep -q '"no_gpu"'; then
        echo "FAILED: there is no GPU to check"
        return 1
    fi
    TEST_GPU=1 "$programs/tests/unit" on_a_gpu || failed+=(ops)
    "$here/check_tasks.sh" || failed+=(tasks)
    if "$KILN" doctor | grep -q 'kiln-mpi.so.*MPI' && command -v mpirun >/dev/null &&
        "$KILN" check rl/ppo_cartpole device=cuda:1 >/dev/null 2>&1; then
        RANKS=2 "$here/check_tasks.sh" || failed+=(ranks)
    else
        echo "skipped: NCCL, which takes two GPUs and Open MPI"
    fi
    if ((${#failed[@]})); then echo "FAILED: some ${failed[*]}"; else echo "all passed"; fi
    ((${#failed[@]} == 0))
}

case ${2:-} in
check)
    check 2>&1 | tee gpu-check.txt
    exit "${PIPESTATUS[0]}"
    ;;
bench) PYTHONPATH=$here/../peers exec "${PYTHON:-python3}" "$here/bench.py" "$KILN" "${@:3}" ;;
*)
    echo "error: choose check or bench" >&2
    exit 2
    ;;
esac
