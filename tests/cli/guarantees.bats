#!/usr/bin/env bats
# Holds every task to those guarantees whose other tests take one task, or some.
# docs/guarantees.md lists all the tests.
# shellcheck disable=SC2016,SC2154 # $... is for other shells, and common.bash sets the variables
load common

@test "the loops over all tasks leave none out" {
    succeeds list task --json
    diff <(jq -r '.[].name' <<<"$output" | sort) <(printf '%s\n' "${ALL_TASKS[@]}" | grep -vx dppo | sort)
}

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

@test "a second trainer is refused, whatever the task" {
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task"
        start "$task.yaml" run_dir="$task" max_steps=1000000000 log_interval=1
        wait_until has_more_rows_than "$task" 0
        kill -STOP "$trainer"
        exits 2 train --resume="$task"
        says "in use by another trainer, process $trainer"
        kill -KILL "$trainer"
        finish 137
    done
}

@test "the batch size changes no evaluation of a policy or a graph" {
    local -A counts=([ppo]=3 [behavior_cloning]=3 [dppo]=3 [grpo]=2 [graph]=13)
    for task in "${ACTING_TASKS[@]}" graph; do
        experiment "$task"
        succeeds train "$task.yaml" run_dir="$task"
        for size in 1 2 100; do
            succeeds eval "$task" --split val batch_size=$size --json
            holds ".samples == ${counts[$task]}"
            jq '.[] | numbers' <<<"$output" >"$size.txt"
            near 1.txt "$size.txt"
        done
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
        # Of the graph, only the first mode has moved, and only its gradient's norm overflows.
        [[ $task == graph ]] || says "the first to go wrong is"
        model_inputs "$task" inputs.safetensors
        for command in "eval $task" "export onnx $task" "predict $task inputs.safetensors -o pred.npy"; do
            read -ra words <<<"$command"
            [[ $task != graph ]] || words+=(task.mode=pretrain)
            exits 1 "${words[@]}"
            says "not finite"
            [[ $command == eval* ]] || says 'the output `pred`' "the first to go wrong is layer"
        done
    done
    [[ ! -e model.onnx && ! -e pred.npy ]]
}

@test "an unknown key or a wrong type gets its file and line within a second, for every task" {
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task"
        line=$(($(wc -l <"$task.yaml") + 1))
        for mistake in 'log_intervals: 1' 'log_interval: often'; do
            { cat "$task.yaml" && echo "$mistake"; } >wrong.yaml
            # Of processor time, which a busy machine does not stretch.
            run -2 --separate-stderr bash -c 'ulimit -t 1; exec "$0" train wrong.yaml' "$KILN"
            says "error: wrong.yaml:$line: log_interval"
        done
    done
    [[ ! -e results ]]
}

@test "so does a layer that does not fit its input" {
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task"
        misfit='{unflatten: {dim: 1, unflattened_size: [7, 11]}}'
        sed -i "s/^model: {sequential: {layers: \[/&$misfit, /; s/encoder: {model: \[/&$misfit, /
                s/{vla_encoder: {[^}]*}}/[$misfit]/; s/^model: {gpt2.*/model: [$misfit]/" "$task.yaml"
        exits 2 train "$task.yaml"
        says "error: $task.yaml:$(grep -nF "$misfit" "$task.yaml" | cut -d: -f1): layer" "(unflatten)"
    done
    [[ ! -e results ]]
}

@test "policies and graphs get a micro-batch that fits, and what cannot fit in memory is refused" {
    for task in "${ACTING_TASKS[@]}" graph; do
        experiment "$task"
        exits 2 train "$task.yaml" memory_limit=1KiB
        says "training needs" "and the limit is 1.0 KiB"
        options=("$task.yaml" batch_size=20 recompute=false max_steps=2)
        succeeds check "${options[@]}" --json
        limit=$(jq '.memory | .required - .activations / 4 | floor' <<<"$output")
        succeeds train "${options[@]}" memory_limit="$limit"
        says "micro-batches of"
    done
}

@test "bad demonstrations, prompts and a graph's samples are named" {
    for task in behavior_cloning grpo graph; do experiment "$task"; done
    cp graph.npz shown.npz
    cut_in_half shown.npz
    exits 3 train behavior_cloning.yaml dataset.expert_episodes=null dataset.demonstrations=shown.npz
    says shown.npz
    echo '{"question": ' >>grpo.jsonl
    exits 3 train grpo.yaml
    says grpo.jsonl "line 24"
    "$MAKE_DATA" vectors graph-val.npz count=13 bad_label=3 bad_value=-1
    exits 3 train graph.yaml
    says "graph-val.npz: target[3]"
    cut_in_half graph.npz
    exits 3 train graph.yaml
    says graph.npz
}

@test "a generative task that takes a class names a label outside the classes" {
    for task in "${GENERATIVE_TASKS[@]}"; do
        experiment "$task"
        "$MAKE_DATA" vectors "$task.npz" count=50 bad_label=17 bad_value=4
        exits 3 train "$task.yaml" task.condition=class dataset.val=null 'dataset.class_names=[a,b,c,d]'
        says "$task.npz: target[17]"
    done
}

@test "a cloned policy's model holds its observations' statistics" {
    "$MAKE_DATA" vectors steps.safetensors count=50 features=4 classes=2
    succeeds checkpoint edit steps.safetensors --rename target=action --graft target=episode --from steps.safetensors \
        -o shown.safetensors
    echo '{task: {behavior_cloning: {normalize_observations: true}}, max_steps: 2, threads: 1,
           dataset: {cartpole: {demonstrations: shown.safetensors, val_fraction: 0, test_episodes: 1}}}' >cloning.yaml
    succeeds train cloning.yaml run_dir=run
    (($(weights run model observation.input.count) > 0))
    succeeds export onnx run
    grep -qa observation.input.running_mean model.onnx
}

@test "the names of a segmenter's and a graph's classes are exported too" {
    names='class_names=[ant,bee,cat,dog]'
    for case in segmentation:dataset graph:nodes.points.dataset; do
        experiment "${case%:*}"
        succeeds train "${case%:*}.yaml" "${case#*:}.$names" max_steps=4
        succeeds export onnx latest
        grep -qaF '["ant","bee","cat","dog"]' model.onnx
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
