#!/usr/bin/env bats
# eval, predict and export. tests/peers checks the exported files in ONNX Runtime.
# shellcheck disable=SC2016,SC2154 # ${...} is for kiln, and common.bash sets the variables
load common

trained() {
    experiment "$1"
    succeeds train "$1.yaml" run_dir=run "${@:2}"
}

@test "a checkpoint alone is enough to predict and export, for every task" {
    for task in "${PREDICTIVE_TASKS[@]}" gan; do
        trained "$task"
        mv run/checkpoints/last.ckpt alone.ckpt
        mv "$task-val.npz" new.npz
        rm -r run "$task".*
        succeeds predict alone.ckpt new.npz --json
        holds '[.[].index] == [range(13)] and all(.path == "new.npz")'
        for format in onnx safetensors; do
            succeeds export $format alone.ckpt
            [[ -s model.$format ]]
        done
        succeeds export onnx alone.ckpt export.preprocess=true -o raw.onnx
    done
}

@test "a classifier's predictions have its class names and probabilities, and agree with eval" {
    trained classification num_epochs=10 'dataset.class_names=[ant,bee,"=cat",dog]'
    succeeds eval run --json
    holds '.["val/accuracy"] == 1'
    succeeds predict run classification-val.npz -o out.json
    holds 'all(([.["prob/ant", "prob/bee", "prob/=cat", "prob/dog"]] | add - 1 | fabs) < 1e-5 and
               .["prob/" + .pred] > 0.5)' out.json
    labels=$(unzip -p classification-val.npz target.npy | tail -c $((13 * 8)) | od -An -v -td8 | jq -sc .)
    holds "[.[].pred] == ($labels | map([\"ant\", \"bee\", \"=cat\", \"dog\"][.]))" out.json
    succeeds predict run classification-val.npz classification.npz
    [[ ${lines[0]} == path,index,pred,prob/ant,prob/bee,prob/=cat,prob/dog && ${#lines[@]} -eq 64 ]]
    [[ $output == *"'=cat"* && ${lines[14]} == classification.npz,0,* ]]
}

@test "a classifier with one logit has two classes" {
    experiment classification
    samples classification classification.npz count=50 classes=2
    samples classification classification-val.npz count=13 classes=2 seed=1
    succeeds train classification.yaml loss=bce_with_logits num_epochs=6 run_dir=run --json
    holds '.final["val/accuracy"] == 1'
    succeeds predict run classification-val.npz --json
    holds 'all((.pred == 1) == (.["prob/1"] > .["prob/0"])) and ([.[].pred] | unique == [0, 1])'
}

@test "an autoencoder predicts in its input's own units" {
    experiment autoencoder
    samples classification pictures.npz count=64
    succeeds train autoencoder.yaml dataset.train=pictures.npz dataset.val=null dataset.mean=0.5 \
        dataset.std=0.1 'model.layers=[{conv2d:{out_channels:1,kernel_size:1}}]' lr=0.1 \
        num_epochs=40 scheduler=cosine_annealing run_dir=run
    succeeds predict run pictures.npz --json
    pixel=$(($(unzip -p pictures.npz input.npy | tail -c1 | od -An -tu1)))
    holds ".[-1][\"pred/35\"] - $pixel | fabs < 0.5"
}

@test "the extension picks the format of predictions" {
    trained classification
    for extension in csv json jsonl npy npz safetensors; do
        succeeds predict run classification-val.npz classification.npz -o "out.$extension"
    done
    diff <(jq -c '.[]' out.json) <(jq -c . out.jsonl)
    [[ $(unzip -Z1 out.npz | xargs) == "pred.npy prob.npy logits.npy" ]]
    cmp out.npy <(unzip -p out.npz pred.npy)
    diff <(tail -c $((63 * 4)) out.npy | od -An -v -td4 | xargs) <(jq .pred out.jsonl | xargs)
    exits 2 predict run classification.npz -o out.xls
    says ".csv"
    exits 2 predict run classification.npz -o classification.npz
    says overwrite
}

@test "inputs of the wrong shape or tokens out of range are refused; other lengths are not" {
    trained classification
    "$MAKE_DATA" images large.npy size=9
    exits 3 predict run large.npy -o out.csv
    says large.npy
    exits 3 predict run absent.npy -o out.csv
    rm -r run
    trained language_model
    "$MAKE_DATA" tokens short.npy length=3 count=2
    succeeds predict run short.npy
    [[ ${lines[0]} == path,index,pred/0,pred/1,pred/2 ]]
    "$MAKE_DATA" tokens foreign.npy length=6 classes=50
    exits 3 predict run foreign.npy -o out.csv
    says "foreign.npy" "the model's are 0 to 3"
    [[ ! -e out.csv ]]
}

@test "predict, eval and export name a non-finite output, exit with 1 and leave no file" {
    experiment regression identity
    sed -i 's/tanh/identity/' regression.yaml
    succeeds train regression.yaml optimizer=sgd lr=1e30 max_steps=1 run_dir=run
    says "val/loss is not finite"
    while read -ra command; do
        exits 1 "${command[@]}"
        says '`pred` is not finite' "layer 4 (linear)"
    done <<'COMMANDS'
predict run regression.npz -o out.csv
eval run
export onnx run -o out.onnx
export safetensors run -o out.safetensors
COMMANDS
    [[ -z $(compgen -G 'out.*') ]]
}

@test "a sample that holds a NaN is named" {
    trained regression
    samples regression bad.npz nan=11
    exits 1 predict run bad.npz
    says "bad.npz: input[11] holds a NaN"
    [[ -z $output ]]
}

@test "an output that cannot be written whole leaves the old one as it was" {
    trained classification
    while read -ra command; do
        echo old >"${command[-1]}"
        run --separate-stderr bash -c 'ulimit -f 1; "$0" "$@"' "$KILN" "${command[@]}"
        [[ $status -eq 1 && $(<"${command[-1]}") == old ]]
        says "${command[-1]}"
    done <<'COMMANDS'
export onnx run -o out.onnx
export safetensors run -o out.safetensors
predict run classification.npz -o out.csv
predict run classification.npz -o out.npz
COMMANDS
    no_partial_files
    touch plain
    exits 1 export onnx run -o plain/out.onnx
}

@test "labels and preprocessing travel with an exported model" {
    trained classification 'dataset.class_names=[ant,bee,cat,dog]' dataset.mean=0.25
    succeeds export onnx run
    says export.preprocess=true
    grep -qaF '["ant","bee","cat","dog"]' model.onnx
    grep -qaF '"mean":[0.25],"std":[1.0],"in_graph":false' model.onnx
    succeeds export onnx run export=preprocess
    grep -qaF '"in_graph":true' model.onnx
}

@test "eval takes another split or other data, and refuses overrides that it would ignore" {
    trained regression
    samples regression other.npz count=9 seed=3
    succeeds eval run --split train --json
    holds '.samples == 50 and has("train/loss")'
    succeeds eval run dataset.test=other.npz --json
    holds '.samples == 9 and has("test/loss")'
    run "$KILN" eval run --split test
    [[ $status -ne 0 && $output == *test* ]]
    for change in lr=0.1 dataset.scale=2 dataset.mean=1 dataset.std=2 dataset.sampler=uniform; do
        exits 2 eval run "$change"
        says "${change%=*} would do nothing"
    done
    exits 2 export safetensors run export.preprocess=true
}

@test "a RUN is a folder, a file, an experiment's name or latest" {
    exits 3 eval latest
    says "results holds no runs"
    experiment regression
    experiment autoencoder
    succeeds train regression.yaml
    succeeds train autoencoder.yaml
    for run in regression regression.yaml results/regression results/regression/*/; do
        succeeds eval "$run"
        says results/regression/ best.ckpt
    done
    succeeds eval latest
    says results/autoencoder/
    exits 3 eval regresion
    says "did you mean regression?"
    mv results elsewhere
    succeeds eval latest results_dir=elsewhere
}

@test "an output never replaces the run's data, or a file of another kind" {
    experiment regression
    samples regression data.safetensors
    succeeds train regression.yaml dataset.train=data.safetensors max_steps=1 run_dir=run
    before=$(cksum regression* data.safetensors)
    exits 2 export onnx run -o regression.npz
    says "would overwrite regression.npz" "ends in .onnx"
    exits 2 export safetensors run -o data.safetensors
    says "would overwrite data.safetensors"
    exits 2 predict run regression.npz -o regression-val.npz
    says "would overwrite regression-val.npz"
    mkdir elsewhere && cd elsewhere
    exits 2 predict ../run ../regression.npz -o ../regression-val.npz
    says "would overwrite" "/regression-val.npz"
    exits 2 export safetensors ../run -o ../data.safetensors
    cd ..
    exits 2 export onnx run -o model.safetensors
    says "the format is onnx"
    exits 2 export safetensors run -o new.pt
    says "new.pt is named as a .pt file" "ends in .safetensors" load_file
    [[ $(cksum regression* data.safetensors) == "$before" && ! -e model.safetensors ]]
    succeeds export onnx run
    succeeds export onnx run
}

@test "an export never replaces the model or the weights that its run started from" {
    experiment regression
    succeeds train regression.yaml max_steps=1 run_dir=first
    says "kiln export onnx first -o model.onnx"
    succeeds export onnx first
    succeeds export safetensors first
    before=$(cksum model.*)
    succeeds train regression.yaml max_steps=1 run_dir=tuned load_checkpoint_path=model.safetensors
    exits 2 export safetensors tuned
    says "would overwrite model.safetensors"
    echo '{task: regression, dataset: {arrays: {train: regression.npz}}, model: {onnx: {path: model.onnx}}}' >import.yaml
    succeeds train import.yaml max_steps=1 run_dir=imported
    says "kiln export onnx imported -o imported/model.onnx"
    succeeds export onnx imported -o imported/model.onnx
    exits 2 export onnx imported -o model.onnx
    says "would overwrite model.onnx"
    (mkdir other && cd other && succeeds export safetensors ../tuned && succeeds export safetensors ../tuned)
    (cd first && exits 2 export onnx ../imported -o ../model.onnx)
    [[ $(cksum model.*) == "$before" ]]
}
