#!/usr/bin/env bats
# Plugins' components and ops, through the examples and plugins/odd.c.
# shellcheck disable=SC2016,SC2154 # common.bash sets the variables
load common
load plugins
load ../cuda/stand_in

SPIRALS=(spirals.yaml spirals.c swiglu.c snake.c poly_loss.c good_enough.c)

# with_layer LAYER: writes regression.yaml, with odd.c and the layer in the norm's place.
with_layer() {
    example snake.c
    experiment regression "$1"
    echo "plugins: [$FIXTURES/odd.c, snake.c]" >>regression.yaml
}

# resumes_exactly STEP ARGUMENT...
resumes_exactly() {
    succeeds train "${@:2}" run_dir=whole "callbacks.checkpoint={every_steps:$1,keep:99}"
    succeeds train "--resume=whole/checkpoints/step-$1.ckpt" run_dir=resumed
    same_run whole resumed
}

@test "the example of a data set, a layer, an op, a loss and a callback learns, and resumes exactly" {
    example "${SPIRALS[@]}"
    resumes_exactly 40 spirals.yaml threads=1 callbacks.good_enough.times=4
    says "which is good enough"
    holds '.test["test/accuracy"] > 0.97 and .step < 40 * 29' whole/summary.json
    holds '.state.callbacks.good_enough.good_enough.bytes == "0400000000000000"' <(entry whole manifest.json)
    # The streak is under way one epoch before the end.
    local step=$(($(saved_step whole) - 29))
    succeeds train spirals.yaml threads=1 callbacks.good_enough.times=4 run_dir=epochs "callbacks.checkpoint={every_steps:$step,keep:9}"
    succeeds train "--resume=epochs/checkpoints/step-$step.ckpt" run_dir=late
    same_run epochs late
}

@test "a checkpoint alone evaluates, predicts, exports and starts another run" {
    example "${SPIRALS[@]}"
    succeeds train spirals.yaml max_steps=3 run_dir=run
    mv run/checkpoints/last.ckpt .
    rm -r run ./*.c
    succeeds eval last.ckpt --json
    holds '.samples == 500'
    "$MAKE_DATA" regression points.npz count=3 features=2
    succeeds predict last.ckpt points.npz
    [[ $output == *prob/second* ]]
    succeeds export onnx last.ckpt
    echo '{dataset: spirals, load_checkpoint_path: last.ckpt, max_steps: 1}' >more.yaml
    exits 2 train more.yaml
    says "there is no dataset named spirals"
    echo '{dataset: {arrays: {train: points.npz}}, task: regression, strict: false}' >more.yaml
    succeeds train more.yaml load_checkpoint_path=last.ckpt max_steps=1 run_dir=more
    [[ -f $(echo more/plugins/*/snake.c) ]]
}

@test "the example of an environment is learned, and resumes exactly" {
    example corridor.yaml corridor.c
    resumes_exactly 45 corridor.yaml threads=1
    holds '.test["test/episode_return"] > 0.95' whole/summary.json
}

@test "an environment may show pictures and take numbers" {
    example
    echo "plugins: $FIXTURES/odd.c
task: {ppo: {n_steps: 8, total_timesteps: 32}}
dataset: {drift: {num_envs: 2, test_episodes: 2}}
model: {sequential: {layers: [counted_conv, flatten, linear]}}" >drift.yaml
    succeeds train drift.yaml batch_size=8 run_dir=run
    holds '.test["test/episode_return"] == 5' run/summary.json
    exits 2 check drift.yaml dataset.fault=lack
    says 'either `choices` or `action_size`'
}

@test "the example of a reward scores answers, and a plugin's layer writes text" {
    example closeness.c swiglu.c
    experiment grpo
    sed -i 's/length: {weight: 0.1}/closeness: {weight: 2}/' grpo.yaml
    succeeds train grpo.yaml plugins=closeness.c max_steps=2 run_dir=run
    logged run 'last | .["train/reward/closeness"] | . > 0 and . < 1'
    succeeds generate run --chat --prompt 1
    sed -i 's/"answer": \([0-9]*\)/"answer": "x\1"/' grpo.jsonl
    exits 3 train grpo.yaml plugins=closeness.c max_steps=2
    says "grpo.jsonl, line" "task.rewards.closeness (closeness): the answer is no number: x"

    local layers='[{embedding: {embedding_dim: 8}}, {swiglu_block: {hidden_features: 4}}, linear]'
    seq 500 >numbers.txt
    echo "{plugins: [swiglu.c], task: language_model, tokenizer: characters, max_steps: 2,
dataset: {text: {path: numbers.txt, max_length: 8}}, model: {sequential: {layers: $layers}}}" >text.yaml
    succeeds train text.yaml run_dir=text
    succeeds generate text --prompt 12 generation.max_new_tokens=5
    [[ $output == 12* ]]
}

@test "a plugin's loss is written in all three ways, overridden, swept and described" {
    with_charbonnier
    succeeds config regression.yaml loss.eps=0.5 --json
    holds '.loss == {_target_: "charbonnier", eps: 0.5} and .plugins == ["charbonnier.c"]'
    local way
    for way in '{charbonnier: {eps: 0.5}}' '{_target_: charbonnier, eps: 0.5}'; do
        succeeds config regression.yaml loss=mse --json
        sed "s/^loss: .*/loss: $way/" regression.yaml >other.yaml
        succeeds config other.yaml --json
        holds '.loss == {_target_: "charbonnier", eps: 0.5}'
    done
    succeeds config classification/fashion_cnn loss=charbonnier loss.eps=2 plugins=[charbonnier.c] --json
    holds '.loss.eps == 2'
    exits 2 check regression.yaml loss.epz=1
    says "did you mean eps?"
    exits 2 check regression.yaml loss.eps=0
    says "must be > 0"
    exits 2 check regression.yaml loss=charbonier
    says "did you mean charbonnier?"
    succeeds help charbonnier plugins=[charbonnier.c]
    [[ $output == *"float > 0; default 1e-3"*reduction* ]]
    succeeds list loss plugins=charbonnier.c --json
    holds 'last.name == "charbonnier"'
    exits 2 list loss lr=1
    succeeds train regression.yaml -m loss.eps=1e-9,1 max_steps=2 optimizer=sgd run_dir=sweep
    succeeds train regression.yaml loss=l1 max_steps=2 optimizer=sgd run_dir=l1
    near <(weights sweep/0) <(weights l1)
}

@test "losses of labels and of samples agree with the built-in ones, also in pieces" {
    example poly_loss.c
    local task norm='{group_norm: {num_groups: 1}}' common=(max_steps=3 optimizer=sgd)
    for task in classification segmentation language_model; do
        experiment "$task" "$norm"
        succeeds train "$task.yaml" "${common[@]}" loss=cross_entropy loss.ignore_index=255 "run_dir=$task-want"
        succeeds train "$task.yaml" "${common[@]}" plugins=poly_loss.c loss=poly loss.epsilon=0 \
            loss.ignore_index=255 micro_batch_size=3 "run_dir=$task"
        near <(weights "$task") <(weights "$task-want")
    done
    with_layer layer_norm
    succeeds train regression.yaml "${common[@]}" run_dir=want
    succeeds train regression.yaml "${common[@]}" loss=sample_mse micro_batch_size=3 run_dir=got
    near <(weights got) <(weights want)
    exits 2 check regression.yaml loss=sample_mse loss.fault=shape
    says "loss (sample_mse): per_sample must give one value for each row"
}

@test "each type of field reaches the plugin, and its refusals name the layer" {
    with_layer show
    succeeds check regression.yaml
    says "1 24 -0.5 - 2:2 0:0"
    HOME=/home succeeds check regression.yaml \
        'model.layers.1={on:false,count:3,ratio:2,file:"~/a",sizes:[4,5,6],weights:0.25}'
    says "0 3 2 /home/a 3:5 1:0.25"
    exits 2 check regression.yaml model.layers.1.sizes=[1,0]
    exits 2 check regression.yaml model.layers.1.fault=shape
    says "regression.yaml:7: layer 1 (show): it is 12 wide"
    exits 2 check regression.yaml model.layers.1.fault=lack
    says "gave NULL"
}

@test "a data set of pictures is split, augmented and named in errors, and a buffer is kept" {
    example
    echo "{plugins: $FIXTURES/odd.c, dataset: {tiles: {transforms: [random_horizontal_flip]}},
model: {sequential: {layers: [counted_conv, flatten, linear]}}, batch_size: 8, max_steps: 5}" >tiles.yaml
    resumes_exactly 2 tiles.yaml num_workers=2
    (($(weights whole model 0.steps) == 5))
    succeeds check tiles.yaml --json
    holds '.data.samples == {train: 22, val: 2, test: 0} and .data.fields[1].classes == 3'
    exits 3 train tiles.yaml dataset.fault=value
    says "cannot read the input of train sample 7: dataset (tiles): it is torn"
    exits 3 check tiles.yaml dataset.fault=lack
    says "no tiles today"
    exits 3 check tiles.yaml dataset.count=0
    exits 2 check tiles.yaml dataset.fault=shape
    says "uint8 is for pictures"
}

@test "check holds an op's gradient and expansion to its kernel" {
    with_layer unit
    succeeds check regression.yaml
    says "the gradient of the op norm agrees" "the op snake is not tested"
    while IFS='|' read -r fault words; do
        exits 2 check regression.yaml "model.layers.1.fault=$fault"
        says regression.yaml: "$words"
    done <<'CASES'
value|the op norm: its gradient is wrong
lack|no gradient for input 1, which is learned
expansion|its expansion gives
shape|norm cannot take [8, 12]: too wide
CASES
    exits 2 check regression.yaml -m model.layers.1.fault=none,value
    says "job 1"
}

@test "an op with no gradient or no expansion says so when that is needed" {
    with_layer square
    exits 2 train regression.yaml
    says "layer 1 (square): the op product has no gradient"
    succeeds train regression.yaml freeze=[0] max_steps=1 run_dir=run
    exits 2 export onnx run
    says "the op product has no form in ONNX" '`expand`'
}

@test "on cuda, an op runs its own kernel, or else on the host, and check compares the two" {
    with_layer 'unit, snake'
    local compiled=$KILN_DATA options=(regression.yaml dtype=float32 optimizer=sgd max_steps=2 dataset.val=null)
    use_stand_in
    KILN_DATA=$compiled
    succeeds train "${options[@]}" device=cpu run_dir=want
    succeeds train "${options[@]}" run_dir=got
    says "on cuda:0"
    never_says warning
    near <(weights got) <(weights want)
    exits 2 check "${options[@]}" model.layers.1.fault=lack
    says "the op norm: its CUDA kernel gives"
}
