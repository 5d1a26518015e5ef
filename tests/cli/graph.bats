#!/usr/bin/env bats
# Task graphs, and the parts of a model.
# shellcheck disable=SC2154 # common.bash sets the variables
load common

@test "a graph that pretrains and then alternates two heads resumes exactly at every step" {
    experiment graph
    options=(graph.yaml ema_decay=0.5 log_interval=2 scheduler=one_cycle micro_batch_size=5 max_steps=9)
    succeeds train "${options[@]}" run_dir=whole
    says "phase pretrain, until step 3" "phase tune, until step 9"
    for ((step = 1; step < 9; step++)); do
        exits 75 train "${options[@]}" run_dir=run max_wall_time_sec=1e-9 --resume=auto
    done
    succeeds train --resume=run
    same_run whole run
    logged run 'map(select(.step == 3))[0] | has("val/pretrain/loss") and (has("val/loss") | not)'
    logged run '.[-1] | (.["val/loss"] - .["val/sort/loss"] - .["val/fit/loss"] | fabs) < 1e-6 and has("train/fit/weight/near")'
    holds '.best.step > 3' run/summary.json
    exits 2 train --resume=run phases.pretrain.steps=5
    says "cannot change phases.pretrain.steps"
}

@test "each mode of a graph can be evaluated, predicted and exported" {
    experiment graph
    succeeds check graph.yaml --json
    holds '[.phases[].steps] == [3, 28] and .phases[1].modes == "sort, fit"'
    succeeds train graph.yaml run_dir=run
    succeeds eval run --json
    holds '.["val/sort/accuracy"] >= 0'
    succeeds eval run task.mode=fit --split train --json
    holds 'has("train/fit/loss/near")'
    succeeds predict run graph-val.npz --json
    holds '.[0] | has("prob/3")'
    succeeds predict run graph-val.npz task.mode=pretrain --json
    holds '.[0] | has("pred/7")'
    succeeds export onnx run task.mode=fit -o fit.onnx
    exits 2 export onnx run task.mode=fot
    says "did you mean fit?"
    exits 2 predict run graph-val.npz -o graph-fit.npz
    says overwrite
}

@test "the shipped graph of an autoencoder ends with the weights of the plain task" {
    "$MAKE_DATA" idx fashion count=70 classes=10 size=28
    succeeds train node/node_train_autoencoder nodes.images.dataset.path=fashion num_epochs=2 run_dir=wired
    succeeds config node/node_train_autoencoder --format json
    jq '{task: "autoencoder", dataset: .nodes.images.dataset, scheduler, lr, batch_size,
         model: {sequential: {layers: {encoder: .nodes.encoder.model, decoder: .nodes.decoder.model}}}}' \
        <<<"$output" >plain.yaml
    succeeds train plain.yaml dataset.path=fashion num_epochs=2 run_dir=plain
    same_entries wired plain model.safetensors
    for name in node/multitask_pareto:nodes.images.dataset flow/mixture_of_experts:dataset flow/adaptive_loop:dataset; do
        succeeds train "${name%:*}" "${name#*:}.path=fashion" max_steps=2
    done
}

@test "a graph that is wired wrongly is refused at the line" {
    experiment graph
    while IFS='|' read -r edit words; do
        sed "$edit" graph.yaml >bad.yaml
        exits 2 check bad.yaml
        says "$words" bad.yaml:
    done <<'CASES'
s/  encoder: {/&input: decoder, /|closes a cycle: encoder reads decoder reads encoder
s/input: encoder, tags: sort/input: encodr, tags: sort/|did you mean encoder?
s/pred_key: decoder/pred_key: decodr/|no node or tag named decodr
s/loss: cross_entropy/&, target_key: target\/age/|the mode sort has no target/age
s/input: encoder, tags: sort/input: decoder, tags: sort/|does not run in the mode sort
s/pred_key: decoder/pred_key: labels/|no model or dataset
s/^nodes:/&\n  spare: {model: tanh, input: encoder}/|could be any of spare, sorter
s/{steps: 3}/{}/|each phase but the last
s/tags: fit}/tags: fot}/|did you mean fit?
s/tags: \[pretrain, sort\]/tags: []/|the mode fit has the dataset points already
s/loss: cross_entropy/metric: f1/|no loss runs in the mode sort
s/loss: cross_entropy/&, metric: f1/|the node has a loss already
s/loss: cross_entropy/&, input: encoder/|is for a node with a model
s/steps: 3/&, freeze: nothing/|nothing matches no parameter
s/steps: 3/&, freeze: [encoder, decoder]/|no parameter is left
s/^nodes:/&\n  own: {optimizer: sgd, losses: near, tags: fit}/|no optimizer lowers this loss
s/^nodes:/loss: mse\n&/|make it a node
s/^mode: graph/task: regression\n&/|the config names another
s/^mode: graph/task: regression/|set task=graph
/  far:/d|no loss of several terms
CASES
}

@test "a part is loaded from another run, stays frozen, and thaws when it is told to" {
    samples regression data.npz count=24
    cat >first.yaml <<'YAML'
task: regression
dataset: {arrays: {train: data.npz}}
batch_size: 8
model: {sequential: {layers: {body: [{linear: {out_features: 5}}, batch_norm], head: linear}}}
YAML
    sed 's/body:/encoder:/' first.yaml >second.yaml
    succeeds train first.yaml run_dir=first
    options=(second.yaml 'load_parts={encoder:{path:first,from:body}}' 'thaw={encoder:{epoch:2}}')
    succeeds train "${options[@]}" run_dir=second max_steps=6
    says "the run ends before thaw.encoder"
    grep -q 'path: .*first/checkpoints/' second/config.yaml
    for name in 0.weight 1.running_mean; do
        diff <(weights first model body.$name) <(weights second model encoder.$name)
    done
    succeeds train --resume=second max_steps=8
    succeeds train "${options[@]}" run_dir=whole max_steps=8
    same_entries whole second model.safetensors optimizer.safetensors
    (($(weights second optimizer encoder.0.weight.step) == 2 && $(weights second optimizer head.weight.step) == 8))

    exits 2 train second.yaml 'load_parts={encoder:{path:first}}'
    says "has no tensors under encoder" "from: body"
    exits 2 train second.yaml 'load_parts={encodr:{path:first,from:body}}'
    says "did you mean encoder"
    exits 2 train second.yaml 'load_parts={encoder:{path:first,from:head}}'
    says "encoder.0.weight is missing"
    exits 2 train second.yaml 'thaw={encodr:{step:1}}'
    says "encodr matches no parameter"
}

@test "dropout in a map or a loop draws the same in micro-batches, and afresh in each pass" {
    samples regression data.npz count=16
    cat >model.yaml <<'YAML'
task: regression
dataset: {arrays: {train: data.npz}}
optimizer: sgd
lr: 0.001
batch_size: 8
max_steps: 2
model:
  - linear: {out_features: 6}
  - reshape: [3, 2]
  - map: {layers: [dropout, {stochastic_depth: {p: 0.3, tag: inner}}]}
  - flatten
  - loop: {times: 2, trace_tag: trace, layers: [{expression: 1 + 0 * x}, dropout]}
  - expression: x * sum(inner, dim=[1, 2])
  - linear
loss:
  container:
    components:
      fit: {loss: mse}
      differ: {loss: {expression: 'trace[:, 0] != trace[:, 1]'}}
YAML
    succeeds train model.yaml run_dir=whole
    succeeds train model.yaml run_dir=pieces micro_batch_size=3
    never_says warning
    near <(weights whole) <(weights pieces)
    logged pieces '.[-1]["train/loss/differ"] | . > 0.2 and . < 0.8'
}

@test "a flow or a formula that makes no sense is refused, and one that pools samples is pointed out" {
    experiment regression
    while IFS='|' read -r setting words; do
        { grep -v "^${setting%%:*}:" regression.yaml && echo "$setting"; } >bad.yaml
        exits 2 check bad.yaml
        says "$words" bad.yaml:
    done <<'CASES'
model: [{relu: {tag: early}}, {linear: {input: erly}}]|did you mean early?
model: [{relu: {tag: a}}, {tanh: {tag: a}}, linear]|has the tag a too
model: [{relu: {tag: a-b}}, linear]|cannot be a tag
model: [{linear: {input: target}}]|cannot see its targets
model: [{split: {branches: [relu, {linear: {out_features: 3}}]}}, linear]|its branch 1 gives [8, 3]
model: [{switch: {branches: {a: relu}, select: b}}, linear]|no branch named b
model: [{gate: {experts: [relu, tanh], top_k: 3}}, linear]|only 2 experts
model: [{loop: {times: 2, layers: [{linear: {out_features: 3}}]}}, linear]|cannot run on their own output
model: [{loop: {times: 2, layers: [relu], threshold: 1}}, linear]|does nothing under halt: fixed
model: [{state: {layers: [relu]}}, linear]|in a scan
model: [{map: {dim: 0, layers: [relu]}}, linear]|no axis of the samples
model: [{reshape: [2, 4]}, {map: {layers: [{expression: x + input}]}}, flatten, linear]|from outside its map
model: [{loop: {times: 2, layers: {a: {state: {merge: none, layers: tanh}}}}}, linear]|no layer in it reads
model: [{loop: {times: 999, layers: [{loop: {times: 999, layers: tanh}}]}}, linear]|limit of 200000
loss: {expression: "mean(pred, dim=-2)"}|is the batch
model: [{heads: {layers: [linear, linear]}}]|write a mapping
model: [{expression: mean(x)}, linear]|a value for each sample
model: [{expression: "x[0]"}, linear]|an index into the batch
loss: {expression: pred ^ 2}|a power is written **
loss: {expression: abss(pred)}|did you mean abs?
loss: {expression: pred.abs()}|write abs(...)
loss: {expression: "norm(pred, 2)"}|do not fit norm(input, dim=..., keepdim=...)
loss: {expression: pred - targt}|did you mean target?
metrics: {a: {expression: mean(abs(pred - mean(pred)))}}|in other batches
metrics: {a: {expression: mean(pred) + target}}|target stands outside
CASES
    succeeds check regression.yaml micro_batch_size=4 loss=expression "loss.formula='sqrt(mean(pred/target))'"
    says "expression is no sum over samples"
    succeeds check regression.yaml 'model=[{linear:{out_features:2}},{linear:{input:input}}]'
    says "no loss reaches 0.weight, 0.bias"
}

@test "an expression leaves out the labels that a loss ignores, in any micro-batch" {
    experiment segmentation identity
    options=(segmentation.yaml optimizer=sgd max_steps=3)
    succeeds train "${options[@]}" run_dir=usual
    succeeds train "${options[@]}" run_dir=written micro_batch_size=3 loss=expression \
        "loss.formula='2 * mean(cross_entropy(pred, target)) - mean(cross_entropy(pred, target))'"
    never_says warning
    near <(weights usual) <(weights written)
}

@test "a graph treats a table as a regression does: its options, intervals, and other files" {
    { echo x,y && seq 60 | awk '{ print $1 % 9 ? $1 : -999, 50 + $1 % 7 }' OFS=,; } >rows.csv
    printf 'x,name\n-999,a\n,b\n' >new.csv
    head -n 31 rows.csv >other.csv
    cat >table.yaml <<'YAML'
task: graph
nodes:
  rows: {dataset: {table: {path: rows.csv, target: y, missing_values: [-999]}}}
  net: {model: linear}
  fit: {loss: gaussian_nll, pred_key: net}
  error: {metric: mae, pred_key: net}
YAML
    succeeds train table.yaml run_dir=run
    holds '.final | .["val/error"] < 10 and has("val/coverage")' run/summary.json
    succeeds predict run new.csv --json
    holds '.[0].pred == .[1].pred and (.[0] | 40 < .lower and .lower < .pred and .pred < .upper)'
    succeeds eval run --json
    never_says changed
    succeeds eval run nodes.rows.dataset.path=other.csv --json
    holds '.samples == 30'
    cp other.csv rows.csv
    succeeds eval run
    says "the data has changed since the run"
}

@test "a bottleneck in a graph weighs its term by the input's size, as in the plain task" {
    "$MAKE_DATA" autoencode data.npz count=16
    data='{arrays: {train: data.npz}}'
    coder='[{linear: {out_features: 4}}, gaussian_latent, entropy_bottleneck, {linear: {out_features: 8}}]'
    echo "{task: graph, nodes: {data: {dataset: $data}, coder: {model: $coder},
        near: {loss: mse, target_key: input}}}" >wired.yaml
    echo "{task: autoencoder, dataset: $data, model: {sequential: {layers: {coder: $coder}}}}" >plain.yaml
    for name in wired plain; do succeeds train "$name.yaml" max_steps=2 run_dir="$name"; done
    same_entries wired plain model.safetensors
}
