#!/usr/bin/env bats
# What a run learns, logs and keeps.
load common

@test "every task learns" {
    for task in "${PREDICTIVE_TASKS[@]}"; do
        experiment "$task"
        succeeds train "$task.yaml" num_epochs=15 run_dir="$task"
        logged "$task" '.[-1]["val/loss"] < 0.6 * .[0]["val/loss"]'
    done
}

@test "a run folder holds its config, log, summary and checkpoints" {
    experiment classification
    succeeds train classification.yaml log_interval=5 --json
    folder=$(jq -r .run <<<"$output")
    [[ $folder == results/classification/20??-??-??_??-??-?? ]]
    [[ $(cd "$folder" && echo * checkpoints/*) == "checkpoints config.yaml events.out.tfevents."*" log.txt \
metrics.jsonl mistakes.json model.json overrides.yaml records.jsonl report.html summary.json checkpoints/best.ckpt checkpoints/last.ckpt checkpoints/step-14.ckpt \
checkpoints/step-7.ckpt" ]]
    logged "$folder" '[.[] | [.step, .epoch]] == [[5, 1], [7, 1], [10, 2], [14, 2]]'
    logged "$folder" 'all(.time > 0 and .lr == 0.01 and .samples_per_sec > 0 and .["train/loss"] > 0)'
    logged "$folder" '[.[] | has("val/accuracy")] == [false, true, false, true]'
    holds '.status == "finished" and .final.step == 14 and .best.monitor == "val/loss" and
           .kiln_version and .hardware.cores > 0' "$folder/summary.json"
    [[ $(<"$folder/overrides.yaml") == "- log_interval=5" ]]
    grep -q 'step 14/14' "$folder/log.txt"
    [[ $(unzip -Z1 "$folder/checkpoints/last.ckpt" | xargs) == "manifest.json config.yaml \
assets/signature.json model.safetensors optimizer.safetensors" ]]
    holds '.format_version == 1 and .step == 14' <(entry "$folder" manifest.json)

    succeeds train "$folder/config.yaml" run_dir=again
    same_run "$folder" again
}

@test "train/loss is the mean since the previous row" {
    experiment regression
    succeeds train regression.yaml max_steps=6 log_interval=1 run_dir=each
    succeeds train regression.yaml max_steps=6 log_interval=3 run_dir=third
    near <(jq '.["train/loss"]' third/metrics.jsonl) \
        <(jq -s '[.[]["train/loss"]] | .[:3], .[3:] | add / 3' each/metrics.jsonl)
}

@test "validation runs at its intervals and at the end" {
    experiment regression
    validated='[.[] | select(has("val/loss")).step]'
    succeeds train regression.yaml num_epochs=5 validation_interval=2 run_dir=epochs
    logged epochs "$validated == [14, 28, 35]"
    succeeds train regression.yaml validation_interval_steps=4 run_dir=steps
    logged steps "$validated == [4, 8, 12, 14]"
}

@test "the seed decides the run, and the number of loader threads does not" {
    experiment classification
    succeeds train classification.yaml num_workers=0 run_dir=a
    succeeds train classification.yaml num_workers=3 run_dir=b
    succeeds train classification.yaml seed=1 run_dir=c
    same_run a b
    run ! same_entries a c model.safetensors
}

@test "the best checkpoint is kept, and is what the final report, eval and export take" {
    experiment classification
    samples classification test.npz count=21 seed=2
    succeeds train classification.yaml dataset.test=test.npz num_epochs=4 run_dir=run \
        callbacks.checkpoint.mode=max callbacks.checkpoint.every_epochs=1 callbacks.checkpoint.keep=3
    [[ $output == *test/accuracy* ]]
    [[ $(cd run/checkpoints && echo *) == "best.ckpt last.ckpt step-14.ckpt step-21.ckpt step-28.ckpt" ]]
    holds '.best.step == 7' run/summary.json
    succeeds eval run --json
    says "best.ckpt (step 7)"
    holds '.samples == 21'
    diff <(jq '.["test/loss"], .["test/accuracy"]' <<<"$output") <(jq '.test[]' run/summary.json)
}

@test "eval measures the file that is typed, whichever field names it" {
    experiment classification
    samples classification test.npz count=21 seed=2
    samples classification new.npz count=17 seed=3
    succeeds train classification.yaml dataset.test=test.npz max_steps=2 run_dir=run
    local field
    for field in train:test val:val test:test; do
        succeeds eval run "dataset.${field%:*}=new.npz" --json
        holds ".samples == 17 and has(\"${field#*:}/loss\")"
    done
    succeeds eval run dataset.train=classification.npz --json
    holds '.samples == 21'
    succeeds eval run dataset.train=classification.npz dataset.val=null --json
    holds '.samples == 21'
}

@test "a metric's own direction ranks the checkpoints" {
    experiment classification
    succeeds train classification.yaml lr=0.002 num_epochs=4 run_dir=run \
        callbacks.checkpoint.monitor=val/accuracy
    best=$(jq .best.value run/summary.json)
    logged run "[.[][\"val/accuracy\"]] | max == $best and min < $best"
}

@test "a run saves by the clock, and at its end even with no callback" {
    experiment regression
    succeeds train regression.yaml dataset.val=null callbacks.checkpoint.every_minutes=1e-12 run_dir=a
    [[ $(cd a/checkpoints && echo *) == "last.ckpt step-13.ckpt step-14.ckpt" ]]
    succeeds train regression.yaml callbacks.checkpoint=null run_dir=b
    [[ $(cd b/checkpoints && echo *) == "last.ckpt step-14.ckpt" ]]
}

@test "a run starts from another's weights, which also supply a missing model and normalisation" {
    experiment classification identity
    succeeds train classification.yaml dataset.mean=0.5 dataset.std=0.25 run_dir=first
    succeeds export safetensors first -o first.safetensors
    succeeds train classification.yaml load_checkpoint_path=first.safetensors lr=0 run_dir=second
    same_entries first second model.safetensors
    succeeds train classification.yaml model=null load_checkpoint_path=first lr=0 run_dir=third
    same_entries first third model.safetensors assets/signature.json
    succeeds train --resume=third
    never_says edited
}

@test "weights that do not fit are listed: refused, or left fresh with strict=false" {
    experiment classification identity
    succeeds train classification.yaml run_dir=first
    options=(classification.yaml load_checkpoint_path=first model.layers.5.out_features=9 lr=0)
    exits 2 train "${options[@]}"
    says "5.weight is [4, 48], not [9, 48]" "5.bias" "strict=false"
    succeeds train "${options[@]}" strict=false run_dir=second
    says "not loaded: 5.weight" "not loaded: 5.bias"
    diff <(weights first model 0.weight) <(weights second model 0.weight)
    exits 3 train classification.yaml load_checkpoint_path=absent.safetensors
    [[ ! -e results ]]
}

@test "a wrapper's prefix is taken off the names, and any other gets what to do" {
    experiment regression
    samples regression new.npy
    exits 3 predict new.npy latest
    says "but not the config that a RUN has"
    succeeds train regression.yaml max_steps=1 run_dir=first
    succeeds checkpoint edit first --rename =module.model._orig_mod -o wrapped.safetensors
    succeeds train regression.yaml load_checkpoint_path=wrapped.safetensors lr=0 max_steps=1 run_dir=second
    says "without \`_orig_mod.\` and \`module.\` and \`model.\`"
    diff <(weights first model 0.weight) <(weights second model 0.weight)
    succeeds checkpoint edit first --rename =net -o other.safetensors
    exits 2 train regression.yaml load_checkpoint_path=other.safetensors
    says "names begin with \`net.\`" "--extract net --rename net="
}

@test "data and models that train, but likely not as meant, get a warning" {
    experiment classification
    succeeds check classification.yaml
    never_says warning
    options=(classification.yaml model=mlp dataset.val=null dataset.train=odd.npz)
    samples classification odd.npz count=1 bad_label=0 bad_value=1
    succeeds check "${options[@]}"
    says "no training sample has the label 0"
    samples classification odd.npz float=1 channels=5 size=3
    succeeds check "${options[@]}"
    says "each [5, 3, 3] looks like [height, width, channels]"
    succeeds check "${options[@]}" dataset.image_layout=none
    never_says warning

    experiment language_model
    succeeds check language_model.yaml
    never_says warning
    succeeds check language_model.yaml model.layers.2.layers.1.causal=false
    says "layer 2.1 sees the tokens that it is to predict"
}

@test "a language model without targets learns the next token of its input" {
    experiment language_model
    samples language_model tokens.npy count=50
    succeeds train language_model.yaml dataset.train=tokens.npy dataset.val=null num_epochs=15 \
        model.layers.1.max_length=5 log_interval=7 run_dir=run
    logged run '.[-1]["train/loss"] < 0.5 * .[0]["train/loss"]'
    succeeds export onnx run
}

@test "an experiment made of config groups trains, and a typed choice changes it" {
    "$MAKE_DATA" idx fashion count=40 classes=10 size=28
    mkdir -p configs/model
    echo 'sequential: {layers: [flatten, linear]}' >configs/model/my_net.yaml
    cat >mine.yaml <<'YAML'
defaults:
  - /default
  - /dataset: fashion_mnist
  - /model: my_net
  - /loss: cross_entropy
  - /optimizer: adamw
  - /scheduler: cosine_annealing
  - /callback: default
  - _self_
YAML
    succeeds train mine.yaml dataset.path=fashion dataset.val_fraction=0.25 optimizer=sgd lr=0.1 \
        log_interval=1 max_steps=2 run_dir=run
    logged run '.[0].lr == 0.1'
    grep -q '_target_: sgd' run/config.yaml
    succeeds train classification/fashion_cnn dataset.path=fashion dataset.val_fraction=0.25 \
        batch_size=2 max_steps=1
    [[ $output == *test/accuracy* && -d results/classification/fashion_cnn ]]
}

@test "an experiment is a file, a name in any of its spellings, or a --config-name" {
    experiment regression
    mkdir experiments lr=0.1
    mv regression.yaml experiments/mine.yaml
    for name in experiments/mine.yaml mine experiment/mine experiment=mine --config-name=mine; do
        succeeds train "$name" lr=0.1 ++max_steps=1
        says "run folder: results/mine/"
    done
}

@test "null removes the task's usual metric" {
    experiment classification
    succeeds train classification.yaml metrics.accuracy=null metrics.right=accuracy --json
    holds '.final | has("val/right") and (has("val/accuracy") | not)'
}

@test "a terminal gets a live bar and colour, unless NO_COLOR is set; a pipe gets plain lines" {
    experiment regression
    typed="regression.yaml micro_batch_size=4"
    TERM=xterm NO_COLOR='' run script -qec "'$KILN' train $typed" /dev/null
    [[ $output == *$'\repoch 1/2 ['* && $output == *$'\e[1;33mwarning'* ]]
    TERM=xterm NO_COLOR=1 run script -qec "'$KILN' train $typed" /dev/null
    [[ $output == *$'\repoch 1/2 ['* && $output != *$'\e[1;'* ]]
    succeeds train regression.yaml micro_batch_size=4
    says "epoch 2  step 14/14"
    never_says $'\e'
    never_says $'\r'
}

@test "a saved config names the checkpoint that its run started from, not latest" {
    experiment regression
    succeeds train regression.yaml
    succeeds train regression.yaml load_checkpoint_path=latest run_dir=results/second
    succeeds train results/second/config.yaml run_dir=again
    same_run results/second again
}

@test "a mean of 0 and a deviation of 1 are carried over too, in place of a named data set's own" {
    experiment classification identity
    succeeds train classification.yaml model.layers.5.out_features=10 run_dir=first
    "$MAKE_DATA" idx digits count=40 size=6
    printf 'dataset: {mnist: {path: digits}}\nmax_steps: 1\n' >digits.yaml
    succeeds train digits.yaml load_checkpoint_path=first run_dir=second
    holds '.fields[0].normalization | .mean == [0] and .std == [1]' <(entry second assets/signature.json)
}

@test "an autoencoder's target images count in every layout, and are normalised as its inputs" {
    samples classification noisy.npy count=16
    samples classification clean.npy count=16 seed=1
    LC_ALL=C sed '1s/(16, 1, 6, 6)/(16, 6, 6)   /' clean.npy >grey.npy
    LC_ALL=C sed '1s/(16, 1, 6, 6)/(16, 6, 6, 1)/' clean.npy >last.npy
    cat >denoise.yaml <<'YAML'
task: autoencoder
dataset: {arrays: {train: {input: noisy.npy, target: null}, mean: 0.5, std: 0.25}}
model: {conv2d: {out_channels: 1, kernel_size: 1}}
optimizer: {sgd: {lr: 0.1}}
YAML
    succeeds train denoise.yaml run_dir=alone
    for target in noisy clean grey last; do
        succeeds train denoise.yaml dataset.train.target=$target.npy run_dir=$target
    done
    near <(weights alone) <(weights noisy)
    run ! near <(weights alone) <(weights clean)
    near <(weights clean) <(weights grey)
    near <(weights clean) <(weights last)
}

@test "a label that the loss ignores gets no output" {
    experiment classification
    samples classification classification.npz count=50 bad_label=17 bad_value=255
    options=(classification.yaml loss=cross_entropy loss.ignore_index=255)
    succeeds check "${options[@]}" --json
    holds '.layers[0].output == [8, 4]'
    exits 75 train "${options[@]}" run_dir=run max_wall_time_sec=1e-9
    succeeds train --resume=run max_wall_time_sec=null
    succeeds eval run --split train
}

@test "the opening line counts only the parameters that are trained" {
    experiment regression
    succeeds train regression.yaml max_steps=1 'freeze=[0,4]'
    says "training 24 parameters"
}

@test "several threads give the same bytes in every run, with and without Winograd's method" {
    "$MAKE_DATA" images wide.npz size=20 count=96
    cat >wide.yaml <<YAML
dataset: {arrays: {train: wide.npz}}
batch_size: 96
max_steps: 2
threads: 3
model:
  sequential:
    layers:
      - repeat:
          times: 2
          layers: [conv2d: {out_channels: 64, kernel_size: 3, padding: 1}, batch_norm, relu]
      - flatten
      - linear
YAML
    for name in true-1 true-2 false-1 false-2; do
        succeeds train wide.yaml "winograd=${name%-*}" "run_dir=$name"
        entry "$name" model.safetensors >"$name.weights"
    done
    cmp true-1.weights true-2.weights
    cmp false-1.weights false-2.weights
    run ! cmp true-1.weights false-1.weights
}

@test "muon leaves a model's head to the other optimizer, whether or not its size is written" {
    experiment classification
    succeeds train classification.yaml optimizer=muon run_dir=inferred
    succeeds train classification.yaml optimizer=muon run_dir=written model.layers.5.out_features=4
    same_entries inferred written model.safetensors optimizer.safetensors
}

@test "a metric on a table is in the table's units, whatever post-processor it reads" {
    experiment regression
    seq 30 | awk 'BEGIN { print "a,b" } { print $1 "," $1 * 150.5 }' >houses.csv
    succeeds train regression.yaml 'dataset={table: {path: houses.csv, target: b}}' run_dir=run max_steps=2 \
        'postprocessors={a: {clamp: {min: -1e9}}, b: {clamp: {min: -1e9, key: post_processed/pred}}}' \
        'metrics={mae: mae, a: {mae: {pred_key: post_processed/a}}, b: {mae: {pred_key: post_processed/b}}}'
    logged run '.[-1] | [.["val/a", "val/b"] / .["val/mae"] - 1 | fabs] | max < 1e-5'
}
