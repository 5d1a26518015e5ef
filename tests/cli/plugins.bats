#!/usr/bin/env bats
# Plugins' components and ops, through the examples and plugins/odd.c.
# shellcheck disable=SC2016,SC2154 # common.bash sets the variables
load common
load plugins
load ../cuda/stand_in

SPIRALS=(spirals.yaml spirals.c swiglu.c snake.c poly_loss.c good_enough.c)

@test "the example of a data set, a layer, an op, a loss and a callback learns, and resumes exactly" {
    example "${SPIRALS[@]}"
    # Epochs have 29 steps, so the callback's streak is under way at the checkpoint.
    resumes_exactly 150 spirals.yaml threads=1 'callbacks.good_enough={threshold:0.6,times:8}'
    says "which is good enough"
    holds '.test["test/accuracy"] > 0.95 and .step < 150 + 7 * 29' whole/summary.json
}

@test "a typed plugin that the config makes no use of gets a warning" {
    example charbonnier.c snake.c
    experiment regression
    succeeds check regression.yaml 'plugins=[charbonnier.c,snake.c]' loss=charbonnier
    says "the plugin snake.c does nothing until the config names the layer snake"
    never_says "the plugin charbonnier.c"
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
    resumes_exactly 100 corridor.yaml threads=1 task.total_timesteps=3072
    holds '.test["test/episode_return"] > 0.95' whole/summary.json
}

@test "an environment that fails ends the run, which is saved and resumes exactly" {
    with_drift
    succeeds train drift.yaml run_dir=whole
    local function
    for function in reset:10 step:40 observe:47; do
        BREAK=$function exits 3 train drift.yaml "run_dir=${function%:*}"
        says "cannot ${function%:*} the environment: dataset (drift): it broke" "saved at step"
        succeeds train "--resume=${function%:*}"
        same_run whole "${function%:*}"
    done
    BREAK=reset:1 exits 3 train drift.yaml
    says "it broke"
}

@test "an environment's picture has its channels first, as a data set's has" {
    with_drift
    succeeds check drift.yaml
    [[ $output == *"3, 4, 5]"* ]]
    exits 2 check drift.yaml dataset.fault=shape
    says "[channels, height, width]"
}

@test "a callback gets each event by its number in kiln.h" {
    with_layer layer_norm
    succeeds train regression.yaml max_steps=1 'callbacks.tell={}' batch_size=4096
    [[ $(sed -n 's/^event //p' <<<"$stderr" | uniq | xargs) == "1 2 3 4 5 6 7 8 9" ]] || complain "$stderr"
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
        sed "s/^loss: .*/loss: $way/" regression.yaml >other.yaml
        succeeds config other.yaml --json
        holds '.loss == {_target_: "charbonnier", eps: 0.5}'
    done
    echo '{defaults: [loss: charbonnier], plugins: [charbonnier.c], loss: {eps: 3}}' >other.yaml
    succeeds config other.yaml --json
    holds '.loss == {_target_: "charbonnier", eps: 3}'
    succeeds config classification/fashion_cnn loss=charbonnier loss.eps=2 plugins=charbonnier.c --json
    holds '.loss.eps == 2'
    exits 2 check regression.yaml loss.epz=1
    says "did you mean eps?"
    exits 2 check regression.yaml loss.eps=0
    says "must be > 0"
    exits 2 check regression.yaml loss=charbonier
    says "did you mean charbonnier?"
    succeeds help charbonnier plugins=charbonnier.c
    [[ $output == *"float > 0; default 1e-3"*reduction* ]]
    succeeds list loss plugins=charbonnier.c --json
    holds 'last.name == "charbonnier"'
    exits 2 list loss lr=1
    succeeds train regression.yaml -m loss.eps=1e-9,1 max_steps=2 optimizer=sgd run_dir=sweep
    succeeds train regression.yaml loss=l1 max_steps=2 optimizer=sgd run_dir=l1
    near <(weights sweep/0) <(weights l1)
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

@test "check holds an op's gradient and expansion to its kernel" {
    with_layer unit
    succeeds check regression.yaml
    says "the gradient of the op norm agrees" "the op snake is not tested"
    # A long sum in float32 rounds too coarsely for short steps.
    succeeds check regression.yaml model.layers.0.out_features=4096 batch_size=2
    while IFS='|' read -r fault words; do
        exits 2 check regression.yaml "model.layers.1.fault=$fault"
        says regression.yaml: "$words"
    done <<'CASES'
value|the op norm: its gradient is wrong
lack|no gradient for input 1, which is learned
expansion|its expansion gives
shape|norm cannot take [8, 12]: too wide
CASES
    BREAK=kernel:5 exits 2 check regression.yaml
    says "on random inputs, the kernel of norm failed: it broke"
    exits 2 check regression.yaml -m model.layers.1.fault=none,value
    says "job 1"
}

@test "a kernel that fails ends the run, which resumes exactly from its last checkpoint" {
    with_layer unit
    local train=(train regression.yaml callbacks.checkpoint.every_steps=2)
    succeeds "${train[@]}" run_dir=whole
    BREAK=kernel:4 exits 1 "${train[@]}" run_dir=run
    says "error: the kernel of norm failed: it broke"
    BREAK=kernel:1 exits 1 predict whole regression.npz
    says "it broke"
    succeeds train --resume=run
    same_run whole run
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
    BREAK=product:1 exits 1 train "${options[@]}"
    says "the kernel of product failed: it broke"
}
