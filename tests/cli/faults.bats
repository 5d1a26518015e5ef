#!/usr/bin/env bats
# The world around a run goes wrong. tests/long/faults.bats has the faults that need root.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # $... is for other shells, and common.bash sets the variables
load common

# at EVENT COMMAND: the override that runs a command at the first such event.
at() {
    echo "callbacks.command={command: 'test -e once || { touch once; $2; }', events: $1}"
}

# resumes_exactly EXPERIMENT: `run` then ends as one that met no fault.
resumes_exactly() {
    succeeds train --resume=run callbacks.command=null
    rm -rf whole
    succeeds train "$@" run_dir=whole
    same_run whole run
}

has_ended() {
    [[ ! -e /proc/$1 || $(ps -o stat= -p "$1") == Z* ]]
}

@test "a data file that is cut short while it is in use is named, and the run is saved" {
    experiment regression
    for workers in 0 2; do
        rm -rf run once
        samples regression regression.npz count=1000
        cp regression.npz kept.npz
        exits 3 train regression.yaml run_dir=run num_workers=$workers "$(at step_end ': >regression.npz')"
        says "regression.npz changed, or became unreadable, while it was in use" "saved at step"
        cp kept.npz regression.npz
        resumes_exactly regression.yaml
    done
}

@test "so is a file of samples for validation" {
    experiment regression
    cp regression-val.npz kept.npz
    exits 3 train regression.yaml run_dir=run "$(at validation_start ': >regression-val.npz')"
    says "regression-val.npz changed" "saved at step 7"
    cp kept.npz regression-val.npz
    resumes_exactly regression.yaml
}

@test "so is a file that is written anew in its place, or loses only a few bytes" {
    experiment regression
    cp regression.npz kept.npz
    samples regression other.npz count=50 seed=5
    for change in 'cp other.npz regression.npz' 'truncate -s -40 regression.npz'; do
        rm -rf run once
        exits 3 train regression.yaml run_dir=run "$(at step_end "$change")"
        says "regression.npz changed" "saved at step 1:"
        cp kept.npz regression.npz
        resumes_exactly regression.yaml
    done
}

@test "a file that is cut short under any other reader is an error, and no crash" {
    experiment regression
    succeeds train regression.yaml run_dir=run max_steps=1
    cat >cut.c <<'C'
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void *mmap(void *at, size_t size, int protection, int flags, int file, off_t offset) {
    void *memory = (void *)syscall(SYS_mmap, at, size, protection, flags, file, offset);
    struct stat mapped, doomed;
    if (!fstat(file, &mapped) && !stat("new.npz", &doomed) && mapped.st_ino == doomed.st_ino) truncate("new.npz", 0);
    return memory;
}
C
    cc -shared -fPIC -w cut.c -o cut.so
    samples regression new.npz
    ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=$PWD/cut.so exits 3 predict run new.npz -o out.csv
    says "error: new.npz changed, or became unreadable, while it was in use"
    [[ ! -e out.csv ]]
}

@test "a data file that is deleted, replaced or touched while it is in use changes nothing" {
    experiment regression
    succeeds train regression.yaml run_dir=whole
    samples regression other.npz count=50 seed=5
    succeeds train regression.yaml run_dir=run \
        "$(at step_end 'touch regression.npz; mv other.npz regression.npz; rm regression-val.npz')"
    same_entries whole run model.safetensors
}

@test "a photo that vanishes is named, and the run is saved" {
    "$MAKE_DATA" photos photos count=40 classes=2
    cp -r photos kept
    echo '{dataset: {image_folder: {path: photos, image_size: 8, cache: false}}, model: [flatten, linear],
           batch_size: 4, num_epochs: 2, num_workers: 2, threads: 1}' >photos.yaml
    exits 3 train photos.yaml run_dir=run "$(at step_end 'rm -r photos')"
    says "photos/class" "No such file" "saved at step"
    mv kept photos
    resumes_exactly photos.yaml
}

@test "a row that cannot be written fails the run, and the last checkpoint resumes exactly" {
    experiment regression
    options=(regression.yaml log_interval=1 max_steps=400 callbacks.checkpoint.every_steps=20 loggers.report=null
        loggers.tensorboard=null)
    run --separate-stderr bash -c 'ulimit -f 32; "$0" train "$@" run_dir=run' "$KILN" "${options[@]}"
    [[ $status -eq 1 ]]
    says "run/metrics.jsonl: File too large" "--resume"
    holds '.status == "failed"' run/summary.json
    no_partial_files
    resumes_exactly "${options[@]}"
}

@test "results that cannot be written are an error, and messages that cannot are none" {
    experiment regression
    "$KILN" train regression.yaml run_dir=run 2>/dev/full
    for command in "predict run regression.npz" "eval run" "config regression.yaml" "runs run"; do
        run --separate-stderr bash -c "\"\$0\" $command >/dev/full" "$KILN"
        [[ $status -eq 1 ]]
        says "cannot write to the standard output: No space left"
    done
}

@test "a run that starts with its standard streams closed writes no message into its own files" {
    experiment regression
    "$KILN" train regression.yaml run_dir=run <&- >&- 2>&-
    succeeds train regression.yaml run_dir=whole
    same_run whole run
    [[ $(<run/.lock) =~ ^[0-9]+$ ]]
}

@test "a command whose reader has gone ends quietly" {
    experiment regression
    succeeds train regression.yaml run_dir=run
    samples regression many.npz count=20000
    "$KILN" predict run many.npz 2>messages | head -n 1 >first
    [[ $(<first) == *pred* ]]
    run ! grep error messages
}

@test "a run whose terminal is lost saves, and one under nohup goes on" {
    experiment regression
    options=(regression.yaml max_steps=1000000000 run_dir=run --resume=auto)
    TERM=xterm script -qec "exec '$KILN' train ${options[*]}" /dev/null </dev/null >trainer.err 3>&- &
    trainer=$!
    wait_until has_more_rows_than run 0
    kill -KILL "$trainer"
    finish 137
    trainer=$(<run/.lock)
    until has_ended "$trainer"; do sleep 0.01; done
    holds ".status == \"stopped\" and .step == $(saved_step run)" run/summary.json

    rows=$(row_count run)
    nohup "$KILN" train "${options[@]}" >trainer.err 2>&1 3>&- &
    trainer=$!
    wait_until has_more_rows_than run "$rows"
    kill -HUP "$trainer"
    wait_until has_more_rows_than run $(($(row_count run) + 20))
    kill -TERM "$trainer"
    finish 75
}

@test "runs that start at once get a folder each, and of those that want the same, one gets it" {
    experiment regression
    succeeds train regression.yaml run_dir=alone
    processes=()
    for _ in 1 2 3 4; do
        kiln train regression.yaml >/dev/null 2>&1 3>&- &
        processes+=($!)
        { kiln train regression.yaml run_dir=wanted >/dev/null 2>&1 && echo 0 || echo $?; } >>codes 3>&- &
        processes+=($!)
    done
    for process in "${processes[@]}"; do wait "$process"; done
    [[ $(sort codes | xargs) == "0 2 2 2" ]]
    runs=(results/regression/* wanted)
    ((${#runs[@]} == 5))
    for folder in "${runs[@]}"; do same_run alone "$folder"; done
}

@test "a user's command, and what it has started, end with a kiln that is killed or leaves at once" {
    experiment grpo
    command='sleep 600 & echo $! >child.new; mv child.new child; wait'
    for ending in "KILL task.rewards.own={command: {command: '$command'}}" "INT callbacks.command={command: '$command'}"; do
        rm -f child
        start grpo.yaml max_steps=1 "${ending#* }"
        wait_until test -f child
        while kill -"${ending%% *}" "$trainer" 2>/dev/null; do sleep 0.01; done
        trainer=$(<child)
        timeout 60 bash -c "$(declare -f has_ended); until has_ended $trainer; do sleep 0.01; done"
    done
}

@test "max_wall_time_sec ends a rollout that is under way, and the run ends as an unbroken one" {
    experiment grpo
    echo 'if [ -e hang ]; then sleep 600; fi; sed s/.*/1/' >judge.sh
    options=(grpo.yaml 'task.rewards.own={command: {command: sh judge.sh}}' dataset.val_fraction=0 max_steps=6)
    # On a very slow machine, the time is up before the second rollout.
    exits 75 train "${options[@]}" run_dir=run max_wall_time_sec=1 "$(at step_end 'touch hang')"
    says "max_wall_time_sec (1) has passed" "saved at step"
    never_says warning
    rm hang
    succeeds train --resume=run max_wall_time_sec=null callbacks.command=null
    resumes_exactly "${options[@]}"
}
