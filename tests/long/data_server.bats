#!/usr/bin/env bats
# Every task and kind of data trains through a server to the bytes that it has locally.
# shellcheck disable=SC2154 # the helpers set these variables
load ../cli/data_server

@test "every task on arrays" {
    for task in "${TASKS[@]}"; do
        experiment "$task"
        trains_alike "$task.yaml"
    done
}

@test "stored pictures that are shifted and mixed, or resized, with a test split" {
    experiment classification
    trains_alike classification.yaml dataset.test=classification-val.npz dataset.mean=0.4 dataset.std=0.3 \
        'dataset.transforms=[{random_crop: {size: 6, padding: 2}}, random_horizontal_flip, mixup]'
    diff <(jq .test local/summary.json) <(jq .test served/summary.json)
    trains_alike classification.yaml dataset.image_size=9 dataset.transforms=basic
}

@test "photos with masks, cached, and sheets of their samples" {
    "$MAKE_DATA" pairs pairs count=12 classes=3
    cat >pairs.yaml <<'YAML'
task: segmentation
dataset: {image_pairs: {path: pairs, image_size: 8, cache: true, val_fraction: 0.25,
                        transforms: [random_resized_crop, {random_rotation: {degrees: 30}}]}}
model: {conv2d: {out_channels: 3, kernel_size: 1}}
callbacks: {samples: {every_epochs: 1}}
batch_size: 4
num_epochs: 2
threads: 1
YAML
    trains_alike pairs.yaml
    diff -r local/samples served/samples
    serve pairs.yaml
    exits 2 check pairs.yaml "$remote" 'loss={cross_entropy: {ignore_index: 7}}'
    says "the loss ignores the label 7, and the server's"
}

@test "a bare folder is served to a classifier, and not to a task that generates pictures" {
    photo_experiment
    serve photos dataset.image_size=8
    succeeds train photos.yaml "$remote" run_dir=run
    succeeds data inspect photos.yaml "$remote" --json
    holds '.classes | map(.class) == ["class0", "class1", "class2"]'
    exits 2 check photos.yaml "$remote" task=diffusion
    says "this task generates pictures, and the server's does not"
}

@test "time series, whose gaps are filled in forecasts as they were on the server" {
    awk 'BEGIN { print "time,load"; for (i = 0; i < 90; i++) if (i != 87) print i "," i % 6 }' >meter.csv
    printf '%s\n' 'task: regression' 'model: {linear_forecaster: {moving_average: 3}}' 'max_steps: 9' 'threads: 1' \
        'dataset: {time_series: {path: meter.csv, input_length: 6, horizon: 3, fill_limit: 1}}' >series.yaml
    trains_alike series.yaml
    predicts_alike meter.csv
}

@test "text and mixtures, with a tokenizer that the server has learned" {
    text_experiment
    seq 400 >text.txt
    sed '/^chat_format/d; s/^tokenizer.*/tokenizer: {bpe: {vocab_size: 280}}/' chat.yaml >text.yaml
    trains_alike text.yaml 'dataset={text: {path: text.txt, max_length: 16}}'
    diff <(kiln generate local --prompt 1 generation.max_new_tokens=5) \
        <(kiln generate served --prompt 1 generation.max_new_tokens=5)
    local talks='{dataset: {chat: {path: talks.jsonl, max_length: 24}}}'
    local text='{dataset: {text: {path: text.txt, max_length: 24}}}'
    trains_alike chat.yaml "dataset={mixture: {parts: {talks: $talks, text: $text}}}"
}

@test "a node of a task graph" {
    experiment graph
    serve graph.yaml
    succeeds train graph.yaml run_dir=local
    succeeds train graph.yaml "nodes.points.$remote" run_dir=served
    same_run local served
    grep -q identity served/config.yaml
}

@test "fine-tuning keeps the source's encodings, or is refused if the server does not know them" {
    table_experiment
    succeeds train table.yaml run_dir=source
    sed -i '2,9d' shops.csv
    serve table.yaml
    exits 2 check table.yaml "$remote" load_checkpoint_path=source
    says 'the server does not know the encodings'
    exits 2 eval source "$remote" "dataset.address=$address"
    says 'the server encodes its columns otherwise'
    kill_server
    echo "load_checkpoint_path: $PWD/source" >>table.yaml
    trains_alike table.yaml
}

@test "several clients share a server, and a run moves between the files and the server" {
    photo_experiment
    serve photos.yaml
    succeeds train photos.yaml "$remote" -m seed=0,1,2 --jobs 3 run_dir=sweep
    succeeds train photos.yaml seed=2 num_epochs=1 run_dir=moved
    succeeds train --resume=moved "$remote" "dataset.address=$address" num_epochs=2
    same_entries moved sweep/2 model.safetensors
    succeeds train --resume=sweep
}

@test "a sample that the server cannot read, or whose label is wrong, is named" {
    experiment classification
    samples classification bad.npz count=50 bad_label=17 bad_value=-3
    serve classification.yaml dataset.train=bad.npz
    exits 3 check classification.yaml "$remote"
    says "the server's bad.npz: target[17] is the label -3"
    kill_server
    photo_experiment
    serve photos.yaml dataset.val_fraction=0
    cut_in_half photos/class1/4.png
    exits 3 train photos.yaml "$remote" run_dir=run
    says "the data server at $address: " class1/4.png
}

@test "ranks share a server, and all save and stop when it stays away" {
    photo_experiment
    serve photos.yaml
    succeeds train photos.yaml --nproc 3 run_dir=local
    succeeds train photos.yaml --nproc 3 "$remote" run_dir=served
    same_run local served
    kill_server
    experiment regression
    serve regression.yaml
    train_on --nproc 2 dataset.timeout_sec=2
    kill_server
    finish 75
    says 'has not answered' 'stopped and saved'
    steps=$(($(saved_step run) + 9))
    serve regression.yaml
    succeeds train --resume=run --nproc 2 max_steps=$steps
    succeeds train regression.yaml --nproc 2 run_dir=whole max_steps=$steps log_interval=5
    same_run whole run
}
