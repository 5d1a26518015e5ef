#!/bin/bash
# What to run on a real GPU. `make gpu-check` and `make gpu-bench` call it, and so does the bundle.
#
# usage: gpu.sh PROGRAMS check|bench [OPTION...]
# PROGRAMS is the build folder. PYTHON names a Python that has PyTorch, and JOBS the number of
# checks that run at once.
set -u
here=$(dirname "$(realpath "$0")")
programs=$(realpath "$1")
export KILN=$programs/kiln MAKE_DATA=$programs/tests/make_data
jobs=${JOBS:-$(($(nproc) < 8 ? $(nproc) : 8))}
# shellcheck source=tests/cli/experiments.bash
source "$here/../cli/experiments.bash"

# Most of the time goes to compiling and to starting CUDA, so several processes share the GPU.
check_ops() {
    seq 0 $((jobs - 1)) | TEST_GPU=1 xargs -P "$jobs" -I{} env "TEST_SHARE={}/$jobs" "$programs/tests/unit" on_a_gpu
}

check_tasks() {
    printf '%s\n' "${ALL_TASKS[@]}" | xargs -P "$jobs" -n 1 "$here/check_tasks.sh"
}

check() {
    local failed=()
    "$KILN" doctor
    if "$KILN" doctor --json | grep -q '"no_gpu"'; then
        echo "FAILED: there is no GPU to check"
        return 1
    fi
    check_ops || failed+=(ops)
    check_tasks || failed+=(tasks)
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
