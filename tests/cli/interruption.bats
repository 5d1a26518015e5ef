#!/usr/bin/env bats
# A run survives being stopped, killed or crowded.
# shellcheck disable=SC2016,SC2154 # ${...} is for kiln, and common.bash sets the variables
load common

# Runs without end under a schedule that does not depend on its length, so that a test can stop it
# at leisure and only then decide how long it is. Everything that has state is in play.
ENDLESS=(ema_decay=0.9 clip_grad_norm=1 log_interval=3 validation_interval_steps=10
    scheduler=reduce_on_plateau scheduler.monitor=train/loss scheduler.factor=0.9 scheduler.patience=1 scheduler.warmup_steps=4
    callbacks.early_stopping.patience=1000000 callbacks.checkpoint.every_steps=11
    max_steps=1000000000)

# ends_as_if_unbroken TASK [OVERRIDE...]: finishes the run in TASK-broken, and runs its twin.
ends_as_if_unbroken() {
    local steps=$(($(jq -Rs '[splits("\n") | fromjson? | .step] | max' "$1-broken/metrics.jsonl") + 25))
    local workers=2
    [[ $1 != *po ]] || workers=0
    succeeds train --resume="$1-broken" max_steps=$steps num_workers=$workers
    succeeds train "$1.yaml" "${ENDLESS[@]}" "${@:2}" run_dir="$1-whole" max_steps=$steps
    same_run "$1-whole" "$1-broken"
    [[ " ${GENERATIVE_TASKS[*]} " == *" $1 "* ]] || cmp <(unzip -p "$1-whole/checkpoints/best.ckpt" model.safetensors) \
        <(unzip -p "$1-broken/checkpoints/best.ckpt" model.safetensors)
    logged "$1-broken" '[.[].step] | . == unique'
}

killed_at_random_moments() {
    experiment "$1"
    RANDOM=1
    local kill rows
    for ((kill = 0; kill < $2; kill++)); do
        rows=$(row_count "$1-broken")
        start "$1.yaml" "${ENDLESS[@]}" run_dir="$1-broken" --resume=auto
        # Every third kill may fall in the start-up.
        if ((kill % 3)); then wait_until has_more_rows_than "$1-broken" "$rows"; fi
        sleep "0.00$((RANDOM % 10))$((RANDOM % 10))"
        kill -KILL "$trainer"
        finish 137
    done
    ends_as_if_unbroken "$1"
    no_partial_files
}

@test "a run with dropout and batch norm, killed at 20 random moments, ends as an unbroken one" {
    killed_at_random_moments classification 20
}

@test "so does every other task" {
    for task in "${ALL_TASKS[@]:1}"; do killed_at_random_moments "$task" 5; done
}

@test "SIGINT, SIGTERM and SIGUSR1 save, exit with 75 and say how to go on, for every task" {
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task"
        for signal in INT TERM USR1; do
            rows=$(row_count "$task-broken")
            start "$task.yaml" "${ENDLESS[@]}" micro_batch_size=4 run_dir="$task-broken" --resume=auto
            wait_until has_more_rows_than "$task-broken" "$rows"
            kill -"$signal" "$trainer"
            finish 75
            says "saved at step $(saved_step "$task-broken");" "kiln train --resume=$task-broken"
            holds '.status == "stopped"' "$task-broken/summary.json"
        done
        ends_as_if_unbroken "$task" micro_batch_size=4
    done
}

@test "a validation that a signal cuts short is run again, and logged once" {
    experiment regression
    samples regression regression-val.npz count=3000
    for ((attempt = 0; attempt < 50; attempt++)); do
        rows=$(row_count run)
        start regression.yaml max_steps=1000000 validation_interval_steps=1 run_dir=run \
            'callbacks.checkpoint=null' --resume=auto
        wait_until has_more_rows_than run "$rows"
        kill -TERM "$trainer"
        finish 75
        if entry run manifest.json | jq -e '.logged | not'; then break; fi
    done
    ((attempt < 50))
    steps=$(($(saved_step run) + 2))
    succeeds train --resume=run max_steps=$steps
    succeeds train regression.yaml max_steps=$steps validation_interval_steps=1 run_dir=whole \
        'callbacks.checkpoint=null'
    same_run whole run
}

# Opening a pipe that nobody reads holds the trainer up just before its first step.
start_and_hold() {
    experiment regression
    mkdir run
    mkfifo run/log.txt
    start regression.yaml run_dir=run
    wait_until test -f run/config.yaml
}

@test "a signal before the first step saves too" {
    start_and_hold
    kill -TERM "$trainer"
    cat run/log.txt >/dev/null
    finish 75
    [[ $(saved_step run) -eq 0 ]]
    rm run/log.txt
    succeeds train --resume=run
    succeeds train regression.yaml run_dir=whole
    same_run whole run
}

@test "a second SIGINT leaves at once" {
    start_and_hold
    while kill -INT "$trainer" 2>/dev/null; do sleep 0.01; done
    finish 130
}

@test "a run stopped at every single step ends as an unbroken one, early stopping included" {
    experiment classification
    options=(classification.yaml num_epochs=50 scheduler=one_cycle ema_decay=0.5 log_interval=4
        validation_interval_steps=3 callbacks.early_stopping.min_delta=100)
    succeeds train "${options[@]}" run_dir=whole
    says "stopping early at step 12"
    for ((step = 1; step < 12; step++)); do
        exits 75 train "${options[@]}" run_dir=run max_wall_time_sec=1e-9 --resume=auto
        says "max_wall_time_sec" "saved at step $step;"
    done
    succeeds train --resume=run
    same_run whole run
    holds '.status == "finished" and .finished_early and .step == 12' run/summary.json
}

@test "a damaged newest checkpoint is named, and the run goes on from the newest valid one" {
    experiment regression
    options=(regression.yaml callbacks.checkpoint.every_steps=4 callbacks.checkpoint.keep=3 log_interval=1)
    succeeds train "${options[@]}" run_dir=whole
    for damage in cut_in_half flip_bit; do
        succeeds train "${options[@]}" run_dir="$damage"
        for name in last best step-14; do "$damage" "$damage/checkpoints/$name.ckpt"; done
        succeeds train --resume="$damage"
        says last.ckpt "falling back to $damage/checkpoints/step-12.ckpt"
        same_run whole "$damage"
    done
}

@test "a full disk fails the run, and leaves the last good checkpoint" {
    experiment classification
    exits 75 train classification.yaml run_dir=run max_wall_time_sec=1e-9
    cp run/checkpoints/last.ckpt before.ckpt
    run --separate-stderr bash -c 'ulimit -f 4; "$0" train --resume=run' "$KILN"
    [[ $status -eq 1 ]]
    says "run/checkpoints/step-2.ckpt" "File too large" "intact"
    cmp before.ckpt run/checkpoints/last.ckpt
    no_partial_files
    succeeds train --resume=run max_wall_time_sec=null
    succeeds train classification.yaml run_dir=whole
    same_run whole run
}

@test "a second trainer on a folder is refused, and the lock dies with the first" {
    experiment regression
    start regression.yaml run_dir=run max_steps=1000000000
    wait_until has_more_rows_than run 0
    exits 2 train regression.yaml run_dir=run
    says "run is in use by another trainer, process $trainer"
    exits 2 train --resume=run
    says "in use"
    kill -KILL "$trainer"
    finish 137
    exits 75 train --resume=run max_wall_time_sec=1e-9
}

@test "a run folder is never overwritten" {
    experiment regression
    succeeds train regression.yaml run_dir=run
    cp -r run copy
    exits 2 train regression.yaml run_dir=run
    says "already holds a run" "--resume"
    diff -r run copy
    mkdir mine
    echo notes >mine/log.txt
    exits 2 train regression.yaml run_dir=mine
    says "mine has a log.txt"
    for _ in 1 2 3; do succeeds train regression.yaml max_steps=1; done
    [[ $(find results/regression -name last.ckpt | wc -l) -eq 3 ]]
}

@test "a run outlives the reader of its output" {
    experiment regression
    "$KILN" train regression.yaml run_dir=run 2>&1 | true
    holds '.status == "finished"' run/summary.json
}
