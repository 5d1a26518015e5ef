# For the tests of several ranks.
# shellcheck disable=SC2034,SC2154 # bats sets and reads these variables

SMOOTH=(optimizer=sgd optimizer.momentum=0.5 lr=0.02 log_interval=5 ema_decay=0.5 clip_grad_norm=1
    ranks.sync_batch_norm=true ranks.timeout_sec=60)
ENDLESS=(log_interval=3 validation_interval_steps=10 callbacks.checkpoint.every_steps=4 ema_decay=0.9
    max_steps=1000000000 ranks.timeout_sec=60)
MPIRUN=(mpirun --allow-run-as-root --oversubscribe --mca pml ob1 --stdin none)

setup_file() {
    [[ -f $(dirname "$KILN")/kiln-mpi.so ]] || skip "kiln was built without MPI"
    export ASAN_OPTIONS=detect_leaks=0 # Open MPI's
}

# close_to RUN RUN: the same weights and logged values, within 1e-4.
close_to() {
    local values='del(.time, .samples_per_sec, .tokens_per_sec, .mfu) | .[] // 0' run
    for run; do { weights "$run" && weights "$run" ema && jq "$values" "$run/metrics.jsonl"; } >"$run.txt" || return; done
    paste "$1.txt" "$2.txt" | awk 'NF != 2 || /nan|inf/ || ($1 - $2) ^ 2 > 1e-8 * (1 + $1 ^ 2) { if (wrong++ < 9) print NR, $0 }
                                   END { exit wrong || !NR }' || complain "$1 and $2 differ"
}

# same_on_ranks NAME "OPTIONS"... -- ARGUMENT...: each set of options ends as one rank does.
same_on_ranks() {
    local name=$1 ways=() way options
    shift
    while [[ $1 != -- ]]; do ways+=("$1") && shift; done
    succeeds train "${SMOOTH[@]}" "${@:2}" run_dir="$name"
    for way in "${!ways[@]}"; do
        read -ra options <<<"${ways[way]}"
        succeeds train "${SMOOTH[@]}" "${@:2}" run_dir="$name-$way" "${options[@]}"
        close_to "$name" "$name-$way"
    done
}

# rank_process RANK: among the descendants of $trainer.
rank_process() {
    local process
    for process in $(pgrep -P "$(pgrep -P "$trainer" -d,),$trainer"); do
        if grep -qzx "OMPI_COMM_WORLD_RANK=$1" "/proc/$process/environ"; then echo "$process"; fi
    done
}

last_step() {
    jq -Rs '[splits("\n") | fromjson? | .step] | max' "$1/metrics.jsonl"
}
