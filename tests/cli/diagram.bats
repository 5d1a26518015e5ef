#!/usr/bin/env bats
# The model's diagram, and the learning-rate range test: what kiln check adds to a dry run.
# shellcheck disable=SC2016,SC2154 # the filters are jq's, and common.bash sets variables
load common

# flows RUN: its edges as FROM>TO, where an op goes by its type.
flows() {
    jq -r '[.nodes[] | if .kind == "op" then .type else .path end] as $names
           | [.edges[] | "\($names[.[0]])>\($names[.[1]])"] | join(" ")' "$1/model.json"
}

@test "a run's diagram has the skips, tags and heads that the data takes" {
    experiment regression
    sed -i '/^model/d' regression.yaml
    cat >>regression.yaml <<'YAML'
model:
  sequential:
    layers:
      a: {linear: {out_features: 4, tag: early}}
      b: {residual: {layers: [tanh]}}
      c: {relu: {tag: late}}
      d: {heads: {layers: {main: {linear: {input: [early, late]}}, side: {linear: {out_features: 2}}}}}
YAML
    succeeds train regression.yaml run_dir=run max_steps=1
    run flows run
    [[ $output == "input>a a>b.0 a>add b.0>add add>c a>d.main c>d.main c>d.side d.main>pred/main d.side>pred/side" ]]
    holds '.nodes[] | select(.path == "a") | .output == [8, 4] and .parameters > 4 and .flops > 0' run/model.json
}

@test "a GAN's discriminator gets real and made samples, and tied weights are no flow" {
    experiment gan
    succeeds train gan.yaml run_dir=gan max_steps=1
    [[ $(flows gan) == *"pred>discriminator.0"* && $(flows gan) == *"target>discriminator.0"* ]]
    experiment language_model
    sed -i '/^model/,$d' language_model.yaml
    echo 'model: {gpt2: {n_layer: 3, n_head: 2, n_embd: 8}}' >>language_model.yaml
    succeeds train language_model.yaml run_dir=gpt max_steps=1
    [[ $(flows gpt) == *"ln_f>lm_head"* && $(flows gpt) != *"wte>lm_head"* ]]
    succeeds check language_model.yaml --diagram new/gpt.SVG
    grep -q '×3' new/gpt.SVG
}

@test "Graphviz reads the diagram of every task" {
    command -v dot >/dev/null || skip "Graphviz is not installed"
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task"
        succeeds check "$task.yaml" --diagram "$task.dot"
        run --separate-stderr dot -Tplain "$task.dot"
        [[ $status -eq 0 && -z $stderr && $output == *"node "*params*"edge "* ]] || complain "$task: $stderr"
    done
}

@test "a diagram of an unknown format, or of a sweep, is refused" {
    experiment regression
    exits 2 check regression.yaml --diagram model.png
    says "must end in .svg or .dot"
    exits 2 check regression.yaml -m lr=0.1,0.2 --diagram model.svg
    says "--diagram would do nothing"
}

# A line to fit, for which plain SGD has a known limit.
line_experiment() {
    samples regression line.npz count=512
    printf '%s\n' 'task: regression' 'dataset: {arrays: {train: line.npz}}' 'model: linear' \
        'optimizer: sgd' 'batch_size: 64' 'threads: 1' >line.yaml
}

@test "the range test raises the rate evenly, stops at divergence, and suggests one that trains" {
    line_experiment
    succeeds check line.yaml --lr-range=1e-4:1e4 --steps 81 scheduler.warmup_steps=5 scheduler=cosine_annealing --json
    holds '.verdict == "found" and .diverged and (.points | length) < 60 and .suggestion < .limit'
    holds '[.points | to_entries[] | .value.lr / pow(10; .key / 10 - 4) - 1 | fabs] | max < 1e-9'
    [[ ! -e results ]]
    local first override
    first=$(jq '.points[0].loss' <<<"$output")
    override=$(jq -r .override <<<"$output")
    succeeds train line.yaml "$override" run_dir=run log_interval=1 max_steps=60
    logged run "(.[0][\"train/loss\"] - $first | fabs) < 1e-6 and .[-1][\"train/loss\"] < $first / 2"
}

@test "the suggestion names the key that decides the rate" {
    line_experiment
    LC_ALL=C succeeds check line.yaml --lr-range
    [[ $output == *"***"*"0.001"*$'\nsuggestion: lr=0.'* ]]
    succeeds check line.yaml --lr-range optimizer.lr=0.1
    [[ $output == *"suggestion: optimizer.lr="* ]]
    succeeds check line.yaml --lr-range scheduler=one_cycle scheduler.max_lr=0.1
    [[ $output == *"suggestion: scheduler.max_lr="* ]]
}

@test "the range test says why it has no suggestion" {
    line_experiment
    while IFS='|' read -r bounds reason; do
        succeeds check line.yaml "--lr-range=$bounds"
        [[ $output == *"no suggestion: the loss $reason"* ]] || complain "$output"
    done <<'CASES'
1e-12:1e-9|falls by no more than its noise
1e3:1e6|diverges at once
1e-5:1e-2|still falls
CASES
}

@test "the range test refuses bad bounds, and tasks where it means nothing" {
    for task in gan ppo; do
        experiment $task
        exits 2 check $task.yaml --lr-range
        says "means nothing for the task $task"
    done
    for bounds in 1:0.1 0:1 0.1 a:b 1:inf; do
        exits 2 check gan.yaml --lr-range=$bounds
        says "write --lr-range=1e-5:1"
    done
    exits 2 check gan.yaml --steps 50
    says "--lr-range is not given"
}
