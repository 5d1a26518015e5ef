#!/usr/bin/env bats
# Micro-batches, step counts, evaluation, non-finite steps, and the settings that shape an update.
load common

SGD=(optimizer=sgd optimizer.momentum=0.9 lr=0.05)

# same_in_pieces SIZE ARGUMENT...
same_in_pieces() {
    rm -rf whole pieces
    succeeds train "${@:2}" "${SGD[@]}" log_interval=1 run_dir=whole
    succeeds train "${@:2}" "${SGD[@]}" log_interval=1 run_dir=pieces micro_batch_size="$1"
    never_says warning
    near <(weights whole) <(weights pieces)
    values='.step, .lr, .["train/loss"], .["train/grad_norm"], .["val/loss"] // 0'
    near <(jq "$values" whole/metrics.jsonl) <(jq "$values" pieces/metrics.jsonl)
}

@test "micro-batches change neither the weights nor what a step is, for every task" {
    for task in "${TASKS[@]}"; do
        experiment "$task" identity
        same_in_pieces 3 "$task.yaml" scheduler=cosine_annealing clip_grad_norm=0.5
        logged pieces '[.[].step] == [range(1; 15)]'
        (($(weights pieces optimizer step) == 14))
    done
    for task in "${ACTING_TASKS[@]}"; do
        experiment "$task"
        same_in_pieces 3 "$task.yaml" clip_grad_norm=0.1 max_steps=4
    done
    experiment_of_sums graph
    sed -i 's/batch_norm, //' graph.yaml
    same_in_pieces 3 graph.yaml
}

@test "nor with uneven token counts, class weights, or a piece with no targets" {
    experiment language_model
    same_in_pieces 3 language_model.yaml loss=cross_entropy loss.ignore_index=2
    experiment classification identity
    same_in_pieces 1 classification.yaml loss=cross_entropy loss.ignore_index=0 \
        'loss.weight=[1,2,3,4]' loss.label_smoothing=0.1
}

@test "kiln says that a batch norm is the exception" {
    experiment classification
    succeeds train classification.yaml micro_batch_size=4
    says "batch norm at layer 1 sees micro-batches of 4"
}

@test "evaluation counts each example once, whatever the batch size, for every task" {
    for task in "${TASKS[@]}"; do
        experiment "$task"
        succeeds train "$task.yaml" run_dir="$task"
        for size in 1 5 13 100; do
            succeeds eval "$task/checkpoints/last.ckpt" batch_size=$size --json
            holds '.samples == 13'
            near <(jq '.["val/loss"]' <<<"$output") <(jq '.final["val/loss"]' "$task/summary.json")
        done
    done
}

@test "a non-finite update changes no weight, statistic or average" {
    for task in classification regression autoencoder; do
        experiment "$task"
        samples "$task" "$task.npz" count=50 float=1 nan=20
        options=("$task.yaml" dataset.val=null shuffle=false ema_decay=0.5 micro_batch_size=4)
        succeeds train "${options[@]}" max_steps=2 run_dir="$task-2"
        succeeds train "${options[@]}" max_steps=3 run_dir="$task-3"
        says "step 3 changed nothing" "$task.npz: input[20] holds a NaN"
        same_entries "$task-2" "$task-3" {model,optimizer,ema}.safetensors
        logged "$task-3" '.[0] | .["train/skipped_steps"] == 1 and .["train/loss"] > 0'
    done
}

@test "repeated ones stop the run with the first layer that went wrong and the samples" {
    for task in "${TASKS[@]}"; do
        experiment "$task" identity
        sed -i 's/tanh/identity/' "$task.yaml"
        exits 1 train "$task.yaml" optimizer=sgd lr=1e30 shuffle=false run_dir="$task"
        if [[ $task == gan ]]; then # its second update already meets the first one's weights
            says "step 1 changed nothing in the discriminator" "not finite at step 5, 5 in a row"
        else
            says "not finite at step 6, 5 in a row" "$task.npz: input[40], input[41],"
        fi
        says "the first to go wrong is layer"
        holds '.status == "failed" and (.error | contains("not finite"))' "$task/summary.json"
    done
}

@test "a run in which no update was finite has failed" {
    experiment regression
    samples regression regression.npz count=50 nan=0 nan_count=50
    exits 1 train regression.yaml max_steps=2
    says "layer 0 (linear), which reads the batch's \`input\`" "holds a NaN"
}

# Leaves the run `start`, whose weights are those before any step.
initial_weights() {
    succeeds train "$@" lr=0 max_steps=1 run_dir=start
}

@test "clipping scales the gradient to the norm that is given" {
    experiment regression identity
    initial_weights regression.yaml
    succeeds train regression.yaml optimizer=sgd lr=1 clip_grad_norm=0.125 max_steps=1 run_dir=run
    logged run '.[0]["train/grad_norm"] > 0.5'
    near <(echo 0.125) <(paste <(weights start) <(weights run) |
        awk '{ sum += ($1 - $2) ^ 2 } END { print sqrt(sum) }')
}

@test "the average moves by 1 - ema_decay, and all but training use it" {
    experiment regression identity
    initial_weights regression.yaml
    succeeds train regression.yaml ema_decay=0.75 max_steps=1 run_dir=run
    near <(weights run ema) <(paste <(weights start) <(weights run) |
        awk '{ printf "%.9g\n", 0.75 * $1 + 0.25 * $2 }')
    succeeds train regression.yaml max_steps=1 run_dir=plain
    same_entries run plain model.safetensors
    succeeds eval run --json
    near <(jq '.["val/loss"]' <<<"$output") <(jq .best.value run/summary.json)
    succeeds eval run use_ema=false --json
    near <(jq '.["val/loss"]' <<<"$output") <(jq .best.value plain/summary.json)
    run ! near <(jq .best.value run/summary.json) <(jq .best.value plain/summary.json)
}

@test "what is frozen stays, statistics included, and has no optimizer state" {
    experiment classification
    initial_weights classification.yaml 'freeze=[1]'
    succeeds train classification.yaml 'freeze=[0.w*,1]' run_dir=run
    for tensor in 0.weight 1.weight 1.running_mean; do
        diff <(weights start model $tensor) <(weights run model $tensor)
    done
    run ! near <(weights start model 0.bias) <(weights run model 0.bias)
    [[ $(weights run model 1.running_var | tr -d ' \n') == 111 ]]
    run ! grep -qa 0.weight <(entry run optimizer.safetensors)
    succeeds train classification.yaml 'freeze=[*.running_mean]' run_dir=statistics
    diff <(weights start model 1.running_var) <(weights statistics model 1.running_var)
    run ! near <(weights start model 1.weight) <(weights statistics model 1.weight)
}

@test "the first optimizer group that matches sets a parameter's rate and decay" {
    experiment regression identity
    initial_weights regression.yaml
    options=(regression.yaml optimizer=sgd max_steps=1)
    succeeds train "${options[@]}" lr=0.2 run_dir=double
    cat >>regression.yaml <<'YAML'
optimizer_groups:
  still: {params: 0.bias, lr_scale: 0}
  fast: {params: ["0"], lr_scale: 2, weight_decay: 0}
YAML
    succeeds train "${options[@]}" lr=0.1 optimizer.weight_decay=0.5 run_dir=run
    near <(weights run model 0.bias) <(weights start model 0.bias)
    near <(weights run model 0.weight) <(weights double model 0.weight)
}

@test "each term of a loss is logged by name, and the loss is their weighted sum" {
    experiment regression
    echo 'loss: {container: {components: {a: {loss: mse}, b: {loss: l1, weight: 3}}}}' >>regression.yaml
    succeeds train regression.yaml run_dir=run
    for split in train val; do
        near <(jq ".[\"$split/loss\"]" run/metrics.jsonl) \
            <(jq ".[\"$split/loss/a\"] + 3 * .[\"$split/loss/b\"]" run/metrics.jsonl)
    done
}

@test "spectral norm's vectors move once a step, resume exactly, and survive a non-finite step" {
    experiment classification 'instance_norm, {stochastic_depth: {p: 0.3, mode: batch}},
        {spectral_norm: {module: {conv2d: {out_channels: 3, kernel_size: 1}}}},
        {stochastic_depth: {p: 0.3}}'
    same_in_pieces 3 classification.yaml
    exits 75 train classification.yaml "${SGD[@]}" log_interval=1 run_dir=cut max_wall_time_sec=1e-9
    run ! diff <(weights cut model 3.weight_u) <(weights whole model 3.weight_u)
    succeeds train --resume=cut max_wall_time_sec=null
    same_run whole cut
    samples classification classification.npz count=50 float=1 nan=20
    for steps in 2 3; do
        succeeds train classification.yaml dataset.val=null shuffle=false max_steps=$steps run_dir=$steps
    done
    says "step 3 changed nothing"
    same_entries 2 3 model.safetensors
    experiment classification '{spectral_norm: {module: tanh}}'
    exits 2 check classification.yaml
    says "no linear or convolution layer"
}
