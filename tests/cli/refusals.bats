#!/usr/bin/env bats
# Bad input gets the right exit code and its cause, before a run folder exists.
# shellcheck disable=SC2016,SC2154 # ${...} is for kiln, and common.bash sets the variables
load common

# refused CODE TEXT ARGUMENT...: by train and by check alike.
refused() {
    for command in train check; do
        exits "$1" "$command" "${@:3}"
        says "$2"
    done
    [[ ! -e results ]]
}

@test "a misspelled key gets its file, its line and the nearest spelling" {
    experiment regression
    printf 'optimizer:\n  adamw:\n    weight_decai: 0.05\n' >>regression.yaml
    refused 2 "error: regression.yaml:10: optimizer.weight_decai: adamw has no such field
  10 |     weight_decai: 0.05
     |     ^ did you mean weight_decay?" regression.yaml
}

@test "so do a misspelled setting, component and experiment" {
    experiment regression
    refused 2 "did you mean num_epochs?" regression.yaml num_epoch=1
    refused 2 "adamw" regression.yaml optimizer=adamv
    refused 2 "classification/fashion_cnn" classification/fashion_cmn
}

@test "a file's name and another trainer's setting get what kiln takes" {
    experiment regression
    refused 2 "did you mean regression.yaml?" regresion.yaml
    refused 2 "did you mean the file regression.yaml?" regression
    refused 2 "did you mean lr?" regression.yaml learning_rate=0.1
    refused 2 "did you mean optimizer.weight_decay?" regression.yaml weight_decay=0.1
    refused 2 "stand at the top level" regression.yaml trainer.max_epochs=1
}

@test "a field out of place, a formula and a plugin's file get how to write them" {
    experiment regression
    while IFS='|' read -r text first second; do
        refused 2 "$text" regression.yaml "$first" ${second:+"$second"}
    done <<'CASES'
did you mean dataset.val_fraction?|val_fraction=0.2
did you mean optimizer.nesterov?|nesterov=true|optimizer=sgd
did you mean model.layers.0.out_features or|model.out_features=3
plugins=pin.c|loss=pin.c
loss=expression "loss.formula='abs(pred-target)'"|loss=abs(pred-target)
loss=expression "loss.formula='0.5*(pred-target)**2'"|loss=0.5*(pred-target)**2
loss=expression "loss.formula='0.5*pred'"|loss=0.5*pred
metrics.NAME=expression|metrics=abs(pred-target)
did you mean cross_entropy?|loss=cross-entropy
loss=expression loss.formula=VALUE|loss.expression=abs(pred-target)
loss=expression loss.formula=VALUE|loss=mse|loss.expression=pred
mean(abs(x))|loss=expression|loss.formula=(pred-target).abs().mean()
command line: loss: no parameter is left|loss=expression|loss.formula=pred>target
there is no function named rang|lr=1,rang(3)
CASES
    refused 3 "Ph (2024), v2" regression.yaml 'dataset.train=Ph (2024), v2'
    never_says function
    echo 'val_fraction: 0.2' >>regression.yaml
    refused 2 "did you mean dataset.val_fraction?" regression.yaml
}

@test "a layer's error does not get the loss's hint" {
    experiment regression
    refused 2 "layer 0 (conv2d): needs an input of the form" regression.yaml \
        'model.layers=[{conv2d:{out_channels:2,kernel_size:1}}]'
    never_says "last layers"
}

@test "one-hot targets are refused, with what to do" {
    experiment classification
    options=(classification.yaml model=mlp dataset.val=null dataset.train=odd.npz)
    samples regression odd.npz outputs=3
    refused 3 "one-hot targets as class numbers" "${options[@]}"
    samples language_model odd.npz classes=2
    refused 2 "one-hot targets as class numbers" "${options[@]}"
}

@test "a wrong type or value gets its file and line" {
    experiment regression
    refused 2 'log_interval' regression.yaml log_interval=0
    refused 2 'lots is not a size' regression.yaml memory_limit=lots
    refused 2 'no device tpu' regression.yaml device=tpu
    refused 2 'no dtype float8' regression.yaml dtype=float8
    sed -i 's/batch_size: 8/batch_size: eight/' regression.yaml
    refused 2 'regression.yaml:3: batch_size: expected' regression.yaml
}

@test "a kernel larger than its image gets its layer, its line and both sizes" {
    experiment classification
    sed -i 's/kernel_size: 3/kernel_size: 7/' classification.yaml
    refused 2 "classification.yaml:7: layer 0 (conv2d)" classification.yaml
    says 7x7 6x6
}

@test "an output that does not fit the target is refused, for every task" {
    for task in regression autoencoder; do
        experiment "$task"
        refused 2 "[8, 5]" "$task.yaml" model.layers.4.out_features=5
    done
    experiment classification
    refused 2 "[8, 3, 4, 4]" classification.yaml model.layers.3=identity model.layers.5=identity
    experiment language_model
    refused 2 "language_model.yaml:7: layer 1" language_model.yaml model.layers.1.max_length=3
}

@test "a last batch of one sample under a batch norm is refused at the start" {
    experiment regression
    refused 2 "drop_last=true" regression.yaml batch_size=7
    succeeds train regression.yaml batch_size=7 drop_last=true
}

@test "what would silently do nothing is refused" {
    experiment regression
    refused 2 "set optimizer.lr instead" regression.yaml optimizer.lr=0.1 lr=0.2
    refused 2 "scheduler has a rate of its own" regression.yaml scheduler=one_cycle \
        scheduler.max_lr=0.1 lr=0.2
    refused 2 "num_epochs would do nothing" regression.yaml max_steps=5 num_epochs=3
    refused 2 "0.wieght matches no parameter" regression.yaml 'freeze=[0.wieght]'
    says "did you mean 0.weight"
    refused 2 "no parameter is left" regression.yaml 'freeze=["*"]'
    refused 2 "head matches no parameter" regression.yaml optimizer_groups.a.params=head
    refused 2 "earlier group" regression.yaml 'optimizer_groups.a.params="*"' optimizer_groups.b.params=0
    refused 2 "did you mean val/loss" regression.yaml callbacks.checkpoint.monitor=val_loss
    refused 2 "no validation split" regression.yaml dataset.val=null validation_interval=2
    refused 2 "no validation split" regression.yaml dataset.val=null validation_interval_steps=2
    refused 2 "no validation split" regression.yaml dataset.val=null callback=early_stopping
    refused 2 "no validation split" regression.yaml dataset.val=null scheduler=reduce_on_plateau
    printf 'defaults: [{optimizer: adam}, _self_]\noptimizer: rmsprop\n' >>regression.yaml
    refused 2 "optimizer=sgd" regression.yaml optimizer=sgd
}

@test "a value that an interpolation passes on does something" {
    experiment regression
    echo 'optimizer: {sgd: {lr: "${lr}"}}' >>regression.yaml
    succeeds train regression.yaml lr=0.02 run_dir=run
    logged run '.[0].lr == 0.02'
}

@test "the micro-batch is chosen to fit, and what cannot fit is refused with both numbers" {
    for task in "${TASKS[@]}"; do
        experiment "$task" identity
        options=("$task.yaml" batch_size=50 dataset.val=null max_steps=1 recompute=false)
        refused 2 "and the limit is 1.0 KiB" "${options[@]}" memory_limit=1KiB
        says "training needs" "micro-batches of 1"
        succeeds check "${options[@]}" --json
        holds '.micro_batch_size == 50'
        limit=$(jq '.memory | .required - .activations / 2 | floor' <<<"$output")
        succeeds check "${options[@]}" memory_limit="$limit" --json
        holds '.memory.required <= .memory.limit and .micro_batch_size > 4 and .micro_batch_size < 50'
        refused 2 "lower micro_batch_size" "${options[@]}" memory_limit="$limit" micro_batch_size=50
        succeeds train "${options[@]}" memory_limit="$limit" run_dir="$task"
        says "micro-batches of"
    done
}

@test "under a batch norm, the smallest micro-batch that is tried has two samples" {
    experiment regression
    refused 2 "with micro-batches of 2," regression.yaml memory_limit=1KiB
}

@test "a model that no machine could hold is refused without being made" {
    experiment regression
    refused 2 "training needs" regression.yaml \
        'model.layers=[{linear:{out_features:1000000}},{linear:{out_features:1000000}},linear]'
    says TiB
}

@test "a missing or cut data file is named, for every task" {
    for task in "${TASKS[@]}"; do
        experiment "$task"
        refused 3 "absent.npz: No such file" "$task.yaml" dataset.train=absent.npz
        cut_in_half "$task.npz"
        refused 3 "$task.npz" "$task.yaml"
    done
}

@test "data that does not suit the task is refused" {
    experiment autoencoder
    experiment regression
    refused 3 "needs a \`target\`" autoencoder.yaml task=regression
    refused 3 "task=regression" regression.yaml task=classification
    refused 3 "token ids" regression.yaml task=language_model
}

@test "a label outside the model's classes names its sample" {
    experiment classification
    samples classification classification.npz count=50 bad_label=17 bad_value=-1
    refused 3 "classification.npz: target[17]" classification.yaml
    succeeds check classification.yaml loss=cross_entropy loss.ignore_index=-1
    samples classification classification.npz count=50
    samples classification classification-val.npz bad_label=3 bad_value=4
    refused 3 "classification-val.npz: target[3]" classification.yaml model.layers.5.out_features=4

    experiment segmentation
    samples segmentation segmentation.npz count=50 bad_label=17 bad_value=9
    refused 3 "segmentation.npz: target[17]" segmentation.yaml

    experiment language_model
    refused 3 "language_model.npz: input[" language_model.yaml model.layers.0.num_embeddings=3
    samples language_model language_model.npz bad_label=9 bad_value=4
    refused 3 "language_model.npz: target[9]" language_model.yaml model.layers.4.out_features=4
}

@test "a cut or bit-flipped checkpoint is named, and no output is left" {
    experiment classification
    succeeds train classification.yaml run_dir=run
    for damage in cut_in_half flip_bit; do
        cp run/checkpoints/last.ckpt bad.ckpt
        "$damage" bad.ckpt
        while read -ra command; do
            exits 3 "${command[@]}"
            says bad.ckpt "$([[ $damage == flip_bit ]] && echo checksum || echo cut)"
        done <<'COMMANDS'
export onnx bad.ckpt -o out.onnx
export safetensors bad.ckpt -o out.safetensors
predict bad.ckpt classification.npz -o out.csv
eval bad.ckpt
train --resume=bad.ckpt
train classification.yaml load_checkpoint_path=bad.ckpt
COMMANDS
    done
    [[ -z $(compgen -G 'out.*') && ! -e results ]]
    no_partial_files
    for file in run/checkpoints/*; do flip_bit "$file"; done
    exits 3 train --resume=run
    says "run has no valid checkpoint"
}

@test "a flipped bit in a checkpoint's directory is caught, or harms nothing" {
    experiment regression
    succeeds train regression.yaml ema_decay=0.5 run_dir=run
    succeeds export safetensors run -o good.safetensors
    size=$(wc -c <run/checkpoints/last.ckpt)
    for ((offset = size - 400; offset < size; offset += 9)); do
        cp run/checkpoints/last.ckpt bad.ckpt
        flip_bit bad.ckpt "$offset"
        run "$KILN" export safetensors bad.ckpt -o out.safetensors
        [[ $status -eq 3 ]] || { [[ $status -eq 0 ]] && cmp good.safetensors out.safetensors; }
    done
}

@test "a yes-or-no classifier takes only the labels 0 and 1" {
    experiment classification
    samples classification classification-val.npz classes=2
    samples classification classification.npz count=50 classes=2 bad_label=17 bad_value=2
    refused 3 "classification.npz: target[17] is the label 2" classification.yaml loss=bce_with_logits
}

@test "two callbacks cannot pick the best checkpoint in different ways" {
    experiment classification
    echo 'callbacks: {mine: {checkpoint: {monitor: val/accuracy}}}' >>classification.yaml
    refused 2 "another callback picks it by the lowest val/loss" classification.yaml
    succeeds check classification.yaml callbacks.checkpoint=null
    succeeds check classification.yaml callbacks.checkpoint.monitor=val/accuracy
}

@test "a file name that a saved config could not hold is refused before the run, not after it" {
    experiment regression
    mv regression.yaml $'caf\xe9.yaml'
    refused 2 "is not valid UTF-8" $'caf\xe9.yaml'
    exits 75 train $'caf\xe9.yaml' experiment_name=cafe max_wall_time_sec=1e-9
    exits 75 train --resume
}

@test "a metric cannot take the loss's name" {
    experiment classification
    refused 2 "the loss is logged under this name" classification.yaml metrics.loss=accuracy
}

@test "a last layer that the data cannot size is told what it lacks" {
    experiment classification
    refused 2 "give it out_features" classification.yaml task=autoencoder
}

@test "what could not mean anything is refused with its key" {
    experiment regression
    seq 30 | awk 'BEGIN { print "a,b" } { print $1 "," $1 * 1.5 }' >houses.csv
    table=(regression.yaml 'dataset={table: {path: houses.csv, target: b}}' drop_last=true)
    refused 3 'did you mean houses.csv?' "${table[@]}" dataset.path=house.csv
    says 'dataset.path: cannot open'
    refused 2 'two classes or more' "${table[@]}" loss=cross_entropy
    refused 2 'two classes or more' "${table[@]}" 'postprocessors=[argmax]'
    refused 2 'is for classes' "${table[@]}" 'metrics=[accuracy]'
    refused 2 'no validation or test split' "${table[@]}" 'metrics=[mae]' dataset.val_fraction=0
    while IFS='|' read -r message overrides; do
        read -ra overrides <<<"$overrides"
        refused 2 "$message" regression.yaml "${overrides[@]}"
    done <<'CASES'
no weights are loaded|strict=false
keeps no average|use_ema=false
nothing is held out|dataset.split_seed=3
cycle_momentum is false|scheduler=one_cycle scheduler.cycle_momentum=false scheduler.max_momentum=0.9
differs from rest.maximize|optimizer=muon optimizer.maximize=true
both a tag and a layer's own value|model.layers.0.tag=mean model.layers.2=gaussian_latent
CASES
    experiment classification
    refused 2 'add scheduler.mode=max' classification.yaml scheduler=reduce_on_plateau scheduler.monitor=val/accuracy
}
