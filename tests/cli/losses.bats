#!/usr/bin/env bats
# Weights that move, masks, metrics, post-processors and segmentation. tests/peers has the formulas.
# shellcheck disable=SC2154 # common.bash sets the variables
load common

# with_loss TASK YAML: an experiment with that loss, which logs every step.
with_loss() {
    experiment "$1" identity
    printf 'log_interval: 1\nloss: %s\n' "$2" >>"$1.yaml"
}

BALANCED='{moving_weighted: {balance: true, momentum: 0.5, loss: {container: {components: {
    square: {loss: mse, weight: 2}, plain: {loss: l1}}}}}}'

@test "phases take turns, and validation keeps to the last one's loss" {
    with_loss regression '{phased: {phases: {early: {loss: mse}, late: {loss: l1, start: 1}}}}'
    succeeds train regression.yaml run_dir=run
    logged run 'all(.["train/loss"] == .[if .step <= 7 then "train/loss/early" else "train/loss/late" end])'
    logged run 'map(select(.["val/loss"])) | length == 2 and all(.["val/loss"] == .["val/loss/late"])'
    succeeds train regression.yaml loss.interval=step loss.phases.late.start=3 run_dir=steps
    logged steps '[.[:5][]["train/weight/late"]] == [0, 0, 0, 1, 1]'
    succeeds train regression.yaml num_epochs=1
    says "the run ends before the phase or schedule of the loss term late starts"
}

@test "a balanced term is divided by its running magnitude, in pieces and across a resume too" {
    with_loss regression "$BALANCED"
    succeeds train regression.yaml run_dir=whole
    logged whole '.[0]["train/weight/square"] == 0 and
        (.[2]["train/weight/square"] * (.[0]["train/loss/square"] + .[1]["train/loss/square"]) - 4 | fabs) < 1e-6'
    succeeds train regression.yaml micro_batch_size=3 run_dir=pieces
    never_says warning
    near <(weights whole) <(weights pieces)
    succeeds train regression.yaml num_epochs=1 run_dir=resumed
    succeeds train --resume=resumed num_epochs=2
    same_run whole resumed
}

@test "a non-finite step leaves a running magnitude as it was" {
    with_loss regression "$BALANCED"
    samples regression regression.npz count=50 nan=20
    for steps in 2 3; do succeeds train regression.yaml shuffle=false max_steps=$steps run_dir=$steps; done
    says "step 3 changed nothing"
    magnitude='.state["loss/square"].magnitude'
    holds "$magnitude > 0 and $magnitude == $(entry 2 manifest.json | jq "$magnitude")" <(entry 3 manifest.json)
}

@test "a loss that is no sum over samples says so when the batch is split" {
    with_loss segmentation '{dice: {batch: true}}'
    succeeds train segmentation.yaml max_steps=1
    never_says warning
    succeeds train segmentation.yaml max_steps=1 micro_batch_size=4
    says "the loss term dice is no sum over samples, and sees micro-batches of 4"
    succeeds train segmentation.yaml max_steps=1 micro_batch_size=4 loss.batch=false
    never_says warning
}

@test "a perceptual loss needs its weights to train, resume and evaluate, but not to predict" {
    experiment classification
    samples classification rgb.npz count=20 channels=3
    succeeds train classification.yaml dataset.train=rgb.npz dataset.val=null max_steps=1 run_dir=net
    succeeds export safetensors net -o net.safetensors
    cat >copy.yaml <<YAML
task: autoencoder
dataset: {arrays: {train: classification.npz, val: classification-val.npz}}
model: {conv2d: {out_channels: 1, kernel_size: 1}}
num_epochs: 2
loss: {perceptual: {weights: net.safetensors, layers: ["2"], $(grep -A1 ^model classification.yaml)}}
YAML
    succeeds train copy.yaml run_dir=whole
    says "the perceptual loss uses 6 tensors of net.safetensors"
    succeeds train copy.yaml num_epochs=1 run_dir=resumed
    succeeds train --resume=resumed num_epochs=2
    same_run whole resumed
    succeeds eval whole --json
    near <(jq '.["val/loss"]' <<<"$output") <(jq .best.value whole/summary.json)
    exits 2 check copy.yaml 'loss.layers=[9]'
    says "the network has no layer 9"
    exits 2 check copy.yaml loss.model.layers.0.out_channels=5
    says "net.safetensors has no 0.weight of shape [5, 3, 3, 3]"
    rm net.safetensors
    exits 3 eval whole
    says loss.weights
    succeeds predict whole classification-val.npz
}

@test "the confusion matrix has the classes' names, in the summary and from eval" {
    experiment classification
    succeeds train classification.yaml 'metrics=[confusion_matrix,f1]' run_dir=run \
        'dataset.class_names=[ant,bee,cat,dog]' callbacks.checkpoint.monitor=val/f1
    table='.tables["val/confusion_matrix"] | .classes[1] == "bee" and (.counts | flatten | add) == 13'
    holds "($table) and .best.mode == \"max\"" run/summary.json
    succeeds eval run batch_size=5 --json
    holds "$table"
    succeeds eval run 'metrics.each={recall:{average:none}}'
    [[ $output == *"val/confusion_matrix: labels down"*"ant  bee  cat  dog"*"val/each"*value* ]]
}

@test "PSNR and SSIM take images back to their pixels, however those were normalised" {
    samples classification images.npz count=20 channels=3 size=8
    cat >images.yaml <<YAML
task: autoencoder
dataset: {arrays: {train: images.npz, val: images.npz, mean: [0.2, 0.5, 0.6], std: [0.1, 0.2, 0.4]}}
model: {conv2d: {out_channels: 3, kernel_size: 1}}
loss: ssim
postprocessors: {picture: denormalize, truth: {denormalize: {key: target}}}
metrics:
  psnr: {}
  ssim: {}
  bytes: {psnr: {data_range: 255, pred_key: post_processed/picture, target_key: post_processed/truth}}
YAML
    succeeds train images.yaml max_steps=2 run_dir=run
    holds '.final | (.["val/psnr"] - .["val/bytes"] | fabs) < 1e-4 and
        (.["val/ssim"] + .["val/loss"] - 1 | fabs) < 1e-6' run/summary.json
    succeeds predict run images.npz --json
    holds '.[0] | .["picture/5"] == .["pred/5"] and (has("truth/0") | not)'
    exits 2 check images.yaml metrics.bytes.data_range=auto dataset.val=null
    says "images.yaml:9" "needs data_range"
}

@test "a segmenter ignores its label under every loss, and predicts classes and colours" {
    experiment segmentation
    for loss in null focal dice; do
        succeeds train segmentation.yaml "++loss=$loss" num_epochs=15 lr=0.03 run_dir="by-$loss" \
            'postprocessors=[palette]' 'metrics=[confusion_matrix]'
        holds '.final["val/iou"] > 0.8 and (.tables[].counts | flatten | add) == 402' "by-$loss/summary.json"
    done
    succeeds predict by-dice segmentation-val.npz --json
    holds 'all(.["palette/0"] == [0, 128, 0, 128][.["pred/0"]])'
    exits 3 train segmentation.yaml task.ignore_index=254
    says "segmentation.npz: target[0] holds the label 255"
    experiment classification
    exits 3 train classification.yaml task=segmentation
    says "needs a class for each pixel"
}

@test "classification refuses kl_div alone, whose outputs it would all read as no" {
    experiment classification
    exits 2 check classification.yaml loss=kl_div
    says "needs a loss of labels beside kl_div" "task=regression and loss=cross_entropy"
}

@test "perplexity takes the classes from the axis that the loss names" {
    "$MAKE_DATA" tokens square.npz count=8 classes=4 length=4
    echo '{task: language_model, dataset: {arrays: {train: square.npz, val: square.npz}},
        model: {embedding: {embedding_dim: 4}}, loss: {cross_entropy: {dim: 1}}}' >square.yaml
    succeeds train square.yaml max_steps=1 run_dir=run
    holds '.final | (.["val/perplexity"] | log) - .["val/loss"] | fabs < 1e-5' run/summary.json
}
