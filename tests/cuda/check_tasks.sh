#!/bin/bash
# Trains each task for a few steps on device=cuda, holds it to the CPU, and resumes it. It goes on
# past failures, and prints a line for each check. It needs only bash, awk and cmp.
#
# usage: KILN=PROGRAM MAKE_DATA=PROGRAM check_tasks.sh [TASK...]
# DTYPES lists the types to train in. With RANKS, that many GPUs train, over NCCL.
set -u
# shellcheck source=tests/cli/experiments.bash
source "$(dirname "$0")/../cli/experiments.bash"
KILN=$(realpath "$KILN") MAKE_DATA=$(realpath "$MAKE_DATA")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder" || exit

# A batch of 10 divides the samples, and a second size would be compiled too. Adam would make full
# steps of gradients that are only rounding.
train() {
    "$KILN" train "$task.yaml" "dtype=$dtype" "run_dir=$task-$dtype-$1" batch_size=10 max_steps=7 \
        log_interval=1 optimizer=sgd optimizer.momentum=0.5 ema_decay=0.5 clip_grad_norm=1 \
        ranks.sync_batch_norm=true "${@:2}"
}

losses() {
    grep -o '/loss": *[^,}]*' "$task-$dtype-$1/metrics.jsonl" | cut -d: -f2
}

# A surrogate loss is a difference of terms near 1, and may itself be near 0.
agrees_with_the_cpu() {
    local floor=0
    [[ $task != *po ]] || floor=1
    local -A tolerances=([float32]=1e-4 [float16]=5e-3 [bfloat16]=4e-2)
    train cpu device=cpu && train whole device=cuda "${ranks[@]}" &&
        paste <(losses cpu) <(losses whole) | awk -v most="${tolerances[$dtype]}" -v floor=$floor '
            NF != 2 || ($1 - $2) ^ 2 > most ^ 2 * ($1 ^ 2 + floor) { print "losses differ:", $0; wrong = 1 }
            END { exit wrong || NR < 4 }'
}

resumes_exactly() {
    train parts device=cuda "${ranks[@]}" max_wall_time_sec=1e-9
    [[ $? == 75 ]] && "$KILN" train --resume="$task-$dtype-parts" max_wall_time_sec=null "${ranks[@]}" &&
        cmp <(losses whole) <(losses parts) || return
    local run
    for run in whole parts; do
        "$KILN" export safetensors "$task-$dtype-$run/checkpoints/last.ckpt" -o "$run.safetensors" || return
    done
    cmp whole.safetensors parts.safetensors
}

failures=0
ranks=(--nproc "${RANKS:-1}")
(($#)) && ALL_TASKS=("$@")
for task in "${ALL_TASKS[@]}"; do
    if [[ -n ${RANKS:-} ]]; then experiment_of_sums "$task"; else experiment "$task"; fi
    for dtype in ${DTYPES:-float32 bfloat16 float16}; do
        for check in agrees_with_the_cpu resumes_exactly; do
            if "$check" >log 2>&1; then
                echo "ok: $task in $dtype${RANKS:+ on $RANKS ranks} ${check//_/ }"
            else
                echo "FAILED: $task in $dtype${RANKS:+ on $RANKS ranks} ${check//_/ }"
                tail -n 8 log | sed 's/^/    /'
                failures=$((failures + 1))
            fi
        done
    done
done
((failures == 0))
