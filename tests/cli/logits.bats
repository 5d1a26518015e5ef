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

@test "pictures come back as pixels under a yes-or-no loss, however they are normalised" {
    samples classification pictures.npz count=64
    pixel=$(($(unzip -p pictures.npz input.npy | tail -c1 | od -An -tu1)))
    cat >copy.yaml <<'YAML'
task: autoencoder
dataset: {arrays: {train: pictures.npz, val: pictures.npz, mean: 0.4, std: 0.2}}
model: {conv2d: {out_channels: 1, kernel_size: 1}}
loss: {container: {components: {binary: {loss: bce_with_logits}, square: {loss: mse, weight: 0.01}}}}
metrics: {psnr: {}}
scheduler: cosine_annealing
batch_size: 16
lr: 0.1
num_epochs: 40
threads: 1
YAML
    succeeds train copy.yaml run_dir=run --json
    holds '.final | .["val/psnr"] > 30 and .["val/loss/square"] < 0.02 and .["val/loss/binary"] > 0.55'
    succeeds predict run pictures.npz --json
    holds ".[-1][\"pred/35\"] - $pixel | fabs < 10"
}

@test "what a VAE generates and a masked autoencoder fills in under a yes-or-no loss are pixels" {
    experiment masked_autoencoder
    succeeds train masked_autoencoder.yaml 'loss={masked: {loss: bce_with_logits}}' lr=1 run_dir=mae
    succeeds predict mae masked_autoencoder.npz --json
    holds '[.[] | del(.path, .index)[]] | min > -0.01 and max < 255.01'
    succeeds train masked_autoencoder.yaml task=autoencoder loss=bce_with_logits run_dir=vae \
        'model.layers.2={_target_: gaussian_latent}'
    succeeds generate vae -n 4 -o new.npy
    # The data's pixels lie around 128, which is a logit of 0.
    tail -c $((4 * 36)) new.npy | od -An -v -w1 -tu1 |
        awk '{ sum += $1 } END { exit (sum / NR - 128) ^ 2 > 400 }'
}

@test "a regression gives probabilities under a loss of logits, and its metrics agree with a classifier's" {
    tags
    succeeds train tags.yaml run_dir=classes --json
    accuracy=$(jq '.final["val/accuracy"]' <<<"$output")
    succeeds train tags.yaml task=regression 'metrics={accuracy: {}}' 'postprocessors={again: sigmoid}' \
        run_dir=numbers --json
    holds ".final[\"val/accuracy\"] == $accuracy"
    near <(kiln predict classes tags.npz --json | jq '.[]["prob/2"]') \
        <(kiln predict numbers tags.npz --json | jq '.[]["pred/2"]')
    succeeds predict numbers tags.npz --json
    holds 'all(.["pred/2"] == .["again/2"])'
    succeeds train tags.yaml task=regression loss=cross_entropy run_dir=shares
    succeeds predict shares tags.npz --json
    holds 'all(.["pred/0"] + .["pred/1"] + .["pred/2"] - 1 | fabs < 1e-5)'
}

@test "diffusion refuses a yes-or-no loss" {
    experiment diffusion
    exits 2 check diffusion.yaml loss=bce_with_logits
    says "diffusion's targets are no probabilities"
}

@test "class names name the columns of yes-or-no targets, one each" {
    tags
    succeeds train tags.yaml 'dataset.class_names=[a,b,c]' run_dir=run
    succeeds predict run tags.npz
    [[ ${lines[0]} == path,index,pred/a,pred/b,pred/c,prob/a,prob/b,prob/c ]]
    for task in classification regression; do
        exits 2 check tags.yaml task=$task 'dataset.class_names=[a,b]'
        says "2 class names, but \`target\` has 3 columns"
        exits 2 check tags.yaml task=$task 'dataset.class_names=[a,b,c,d]'
    done
    tags outputs=1
    succeeds check tags.yaml 'dataset.class_names=[ham,spam]'
    exits 2 check tags.yaml 'dataset.class_names=[spam]'
    says "names 1 class, but one output tells two apart"
}

@test "a further head's classes do not take the names of the first one's" {
    "$MAKE_DATA" vectors points.npz count=16 classes=2
    cat >heads.yaml <<'YAML'
dataset: {arrays: {train: {input: points.npz, target: points.npz, target/other: other.npy}, class_names: [ant, bee]}}
model: {heads: {layers: {first: linear, other: linear}}}
loss: {container: {components: {first: {loss: cross_entropy},
    other: {loss: cross_entropy, pred_key: pred/other, target_key: target/other}}}}
task: classification
max_steps: 1
YAML
    unzip -p points.npz target.npy >other.npy
    succeeds train heads.yaml run_dir=run
    succeeds predict run points.npz --json
    holds 'all((.pred | type) == "string" and (.other | type) == "number")'
}

@test "a threshold parts logits where pred does, unless it is given" {
    tags
    echo 'postprocessors: {usual: threshold, p: sigmoid, of_p: {threshold: {key: post_processed/p}},
        given: {threshold: {threshold: 0.5}}}' >>tags.yaml
    for task in classification regression; do
        succeeds train tags.yaml task=$task num_epochs=1 run_dir=$task
        succeeds predict $task tags.npz --json
        holds 'all(.["usual/0"] == (.["pred/0"] | round) and .["usual/0"] == .["of_p/0"])'
    done
    succeeds predict classification tags.npz --json
    holds 'all((.["given/0"] == 1) == (.["p/0"] > 0.62246)) and any(.["given/0"] != .["pred/0"])'
}

@test "a model that makes probabilities for a loss of logits gets a warning" {
    tags
    succeeds check tags.yaml 'model.layers=[{linear: {out_features: 3}}, sigmoid]'
    says "ends in sigmoid, but bce_with_logits takes logits"
    succeeds check tags.yaml 'model.layers=[{linear: {out_features: 3}}, sigmoid]' task=regression loss=mse
    never_says warning
    experiment classification
    succeeds check classification.yaml 'model.layers=[flatten, {linear: {out_features: 4}}, softmax]'
    says "ends in softmax, but cross_entropy takes logits"
    succeeds check classification.yaml 'model.layers=[flatten, {linear: {out_features: 4}}, log_softmax]'
    never_says warning
}

@test "class weights that do not fit one output say so" {
    tags outputs=1
    exits 2 check tags.yaml 'loss.pos_weight=[1,2]'
    [[ $stderr == *"has 1 class"* && $stderr != *"1 classes"* ]]
}

@test "a metric of classes finds the same in an estimate, whichever key and units it has" {
    tags
    cat >>tags.yaml <<'YAML'
postprocessors: {p: sigmoid}
metrics: {a: accuracy, b: {accuracy: {pred_key: pred/logits}}, c: {accuracy: {pred_key: post_processed/p}},
  d: {accuracy: {pred_key: post_processed/pred}}}
YAML
    succeeds train tags.yaml task=regression num_epochs=1 --json
    holds '.final | [.["val/a", "val/b", "val/c", "val/d"]] | unique | length == 1'
}

# heads: gives tags.yaml two heads that learn the same.
heads() {
    tags
    sed -i -e '/^model/d' -e '/^loss/d' tags.yaml
    cat >>tags.yaml <<'YAML'
model: {heads: {layers: {one: linear, two: linear}}}
loss: {container: {components: {one: {loss: bce_with_logits}, two: {loss: bce_with_logits, pred_key: pred/two}}}}
YAML
}

@test "each head of a regression is an estimate, and each of a classifier is logits" {
    heads
    cat >>tags.yaml <<'YAML'
metrics: {a: {mae: {pred_key: pred/one}}, b: {mae: {pred_key: pred/two}}, c: {accuracy: {pred_key: pred/two}},
  d: {accuracy: {pred_key: post_processed/two}}}
YAML
    succeeds train tags.yaml task=regression 'metrics.e={mae: {pred_key: pred/two_logits}}' run_dir=numbers --json
    holds '.final | (.["val/a"] - .["val/b"] | fabs < 0.05) and .["val/e"] > 1 and .["val/c"] == .["val/d"]'
    succeeds train tags.yaml run_dir=classes --json
    holds '.final | .["val/a"] > 1 and .["val/b"] > 1 and .["val/c"] == .["val/d"]'
    for run in numbers classes; do
        succeeds export onnx $run -o $run.onnx
        succeeds predict $run tags.npz --json
        holds '[.[]["two/0"]] | min >= 0 and min < 0.1 and max > 0.9 and max <= 1'
    done
    grep -qa Sigmoid numbers.onnx
    [[ $(grep -ca Sigmoid classes.onnx) == 0 ]]
}

@test "metrics of classes read targets as the loss does, however they are standardised" {
    awk 'BEGIN { print "a,y,p,q"; for (i = 0; i < 100; i++) { y = i % 5 > 0
        print y + i / 1000 "," y "," 0.6 + 0.3 * y "," 0.4 - 0.3 * y } }' >rows.csv
    tags
    sed -i 's/^dataset.*/dataset: {table: {path: rows.csv, features: [a], target: y, val_fraction: 0.3}}/' tags.yaml
    succeeds train tags.yaml task=regression 'metrics={accuracy: {}, f1: {}, auroc: {}}' --json
    holds '.final | [.["val/accuracy", "val/f1", "val/auroc"]] == [1, 1, 1]'
    for loss in cross_entropy kl_div; do
        succeeds train tags.yaml task=regression loss=$loss 'dataset.target=[p,q]' 'metrics={accuracy: {}}' \
            'model.layers=[{linear: {out_features: 2}}, log_softmax]' --json
        holds '.final["val/accuracy"] == 1'
    done
}

@test "a formula that takes an estimate for logits gets a warning" {
    heads
    for formula in 'sigmoid(pred)' 'softmax(-pred / 2, dim=1)' 'sigmoid(pred[:, 0])'; do
        succeeds check tags.yaml task=regression "loss.components.own={loss: {expression: '$formula'}}"
        says "of \`pred\`, which is no logits" "write pred/logits"
    done
    succeeds check tags.yaml task=regression "metrics={own: {expression: 'sigmoid(two)'}}"
    says "write pred/two_logits"
    succeeds check tags.yaml task=regression \
        "metrics={own: {expression: 'sigmoid(pred/logits) + sigmoid(20 * (pred - 0.5))'}}"
    never_says warning
    succeeds check tags.yaml "metrics={own: {expression: 'sigmoid(pred)'}}"
    never_says warning
}

@test "any value may mark an unknown answer where a mask leaves it out, and metrics skip it" {
    tags bad_label=17 bad_value=255
    succeeds train tags.yaml 'postprocessors={void: {threshold: {key: target, threshold: 2}}}' \
        'loss={masked: {loss: sigmoid_focal, mask_key: post_processed/void, invert: true}}' max_steps=1 --json
    holds '.final["val/accuracy"] * 191 | . - round | fabs < 1e-3'
    # As its own mask, the target keeps the 255, and inverted leaves it out.
    unzip -p tags.npz target.npy >known.npy
    sed -i 's|^dataset.*|dataset: {arrays: {train: {input: tags.npz, target: tags.npz, target/known: known.npy}}}|' tags.yaml
    succeeds check tags.yaml 'loss={masked: {loss: bce_with_logits, mask_key: target/known, invert: true}}'
    exits 3 check tags.yaml 'loss={masked: {loss: bce_with_logits, mask_key: target/known}}'
    says "target[17] holds 255" "let target/known leave this one out"
}

@test "the hint for data outside 0 to 1 leads to a run, where mean and std do not" {
    samples classification pictures.npz count=16
    tags
    sed -i 's/^dataset.*/dataset: {arrays: {train: pictures.npz, scale: 1, std: 255}}/' tags.yaml
    copies=(tags.yaml task=autoencoder 'model.layers=[{conv2d: {out_channels: 1, kernel_size: 1}}]')
    exits 3 check "${copies[@]}"
    says "mean and std do not reach" "dataset.scale" 0.00392156
    succeeds check "${copies[@]}" dataset.std=1 dataset.scale=0.00392156
}

@test "two class names are the no and the yes of a mask" {
    tags
    "$MAKE_DATA" pairs pairs count=8 classes=2
    sed -i 's/^dataset.*/dataset: {image_pairs: {path: pairs, image_size: 8, class_names: [back, box]}}/' tags.yaml
    succeeds check tags.yaml task=regression 'model.layers=[flatten, linear]'
}
