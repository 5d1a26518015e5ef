#!/usr/bin/env bats
# Losses that take logits: their targets, and what becomes of the model's outputs.
# shellcheck disable=SC2154 # common.bash sets the variables
load common

# tags [OPTION...]: writes tags.yaml, a classifier of three yes-or-no targets that are floats.
tags() {
    "$MAKE_DATA" tags tags.npz count=64 outputs=3 "$@"
    cat >tags.yaml <<'YAML'
task: classification
dataset: {arrays: {train: tags.npz, val: tags.npz}}
model: {sequential: {layers: [linear]}}
loss: bce_with_logits
batch_size: 16
lr: 0.1
num_epochs: 10
threads: 1
YAML
}

@test "a yes-or-no loss refuses a target outside 0 to 1, in any task and wrapper" {
    for value in 2 -100; do
        tags bad_label=17 bad_value=$value
        for override in task=classification task=regression loss=sigmoid_focal \
            'loss={weighted: {loss: bce_with_logits, weight: 2}}'; do
            exits 3 check tags.yaml "$override"
            says "tags.npz: target[17] holds $value, but a yes-or-no loss takes 0 to 1"
        done
    done
    experiment autoencoder
    exits 3 check autoencoder.yaml loss=bce_with_logits
    says "autoencoder.npz: input[0] holds" "loss=mse"
}

@test "an unknown answer needs a mask, which the hint names" {
    experiment classification
    samples classification classification-val.npz classes=2
    samples classification classification.npz classes=2 bad_label=17 bad_value=-1
    exits 3 check classification.yaml loss=bce_with_logits
    says "target[17] is the label -1" masked
    never_says ignore_index
    succeeds train classification.yaml max_steps=1 \
        'postprocessors={known: {threshold: {key: target, threshold: -0.5}}}' \
        'loss={masked: {loss: bce_with_logits, mask_key: post_processed/known}}'
}
