#!/usr/bin/env bats
# Holds every task to those guarantees whose other tests take one task, or some.
# docs/guarantees.md lists all the tests.
# shellcheck disable=SC2016,SC2154 # $... is for other shells, and common.bash sets the variables
load common

@test "a full disk and a damaged newest file cost no task its run, whose folder is never reused" {
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task"
        options=("$task.yaml" max_steps=8 callbacks.checkpoint.every_steps=3 callbacks.checkpoint.keep=3)
        succeeds train "${options[@]}" run_dir="$task-whole"
        cp -r "$task-whole" "$task"
        exits 2 train "${options[@]}" run_dir="$task"
        says "already holds a run"
        for name in last step-8; do flip_bit "$task/checkpoints/$name.ckpt"; done
        rm -f "$task/checkpoints/best.ckpt"
        run --separate-stderr bash -c 'ulimit -f 2; "$0" train --resume="$1"' "$KILN" "$task"
        [[ $status -eq 1 ]]
        says "falling back to $task/checkpoints/step-" "File too large"
        succeeds train --resume="$task"
        same_run "$task-whole" "$task"
    done
}

# The first step throws the weights so far that no later one is finite.
@test "updates that are not finite change nothing and then stop the run, and so does such an output" {
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task" identity
        sed -i 's/tanh/identity/g; s/target_kl: 0.01/target_kl: null/; s/batch_norm, //; s/n_epochs: 2/n_epochs: 4/' "$task.yaml"
        options=("$task.yaml" optimizer=sgd optimizer.momentum=0.5 lr=1e30 ema_decay=0.5 validation_interval=9)
        exits 1 train "${options[@]}" run_dir="$task" callbacks.checkpoint.every_steps=1 callbacks.checkpoint.keep=9
        says "step 3 changed nothing" "5 in a row"
        for name in {model,optimizer,ema}.safetensors; do
            entry "$task" "$name" >after
            unzip -p "$task/checkpoints/step-1.ckpt" "$name" | cmp - after
        done
        [[ $task != graph ]] || continue # only its gradient's norm overflows
        says "the first to go wrong is"
        exits 1 export onnx "$task"
        says "is not finite"
    done
    [[ ! -e model.onnx ]]
}

@test "an unknown key or a wrong type gets its file and line, for every task" {
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task"
        line=$(($(wc -l <"$task.yaml") + 1))
        for mistake in 'log_intervals: 1' 'log_interval: often'; do
            { cat "$task.yaml" && echo "$mistake"; } >wrong.yaml
            exits 2 train wrong.yaml
            says "error: wrong.yaml:$line: log_interval"
        done
    done
    [[ ! -e results ]]
}

@test "what cannot fit in memory is refused with both numbers, for the tasks that act and for graphs" {
    for task in "${ACTING_TASKS[@]}" graph; do
        experiment "$task"
        exits 2 train "$task.yaml" memory_limit=1KiB
        says "training needs" "and the limit is 1.0 KiB"
    done
}

@test "another's run of any task is opened without running or writing anything" {
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task"
        XDG_STATE_HOME=$PWD/theirs exits 75 train "$task.yaml" run_dir="$task" max_wall_time_sec=1e-9 \
            'callbacks.command={command: touch ran, events: [run_start, validation_start]}'
        rm ran
        cp -a "$task" "$task-copy"
        succeeds eval "$task"
        succeeds export onnx "$task"
        exits 2 train --resume="$task"
        says --trust
        [[ ! -e ran ]]
        diff -r --exclude=.lock "$task" "$task-copy"
    done
}

@test "each test that docs/guarantees.md names is there" {
    local tests=$BATS_TEST_DIRNAME/.. count=0
    while IFS='|' read -r file name; do
        tr _ ' ' <"$tests/$file" | grep -qiF "$name" || complain "$file has no test '$name'"
        count=$((count + 1))
    done < <(sed -n 's/^| `\([a-z]*\/[^`]*\)` | \([^|]*\) |.*/\1|\2/p' "$tests/../docs/guarantees.md")
    ((count > 17))
}
