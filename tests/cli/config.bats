#!/usr/bin/env bats
# What `kiln config` tells of a config, and what a Hydra user's files do in a run.
# shellcheck disable=SC2016,SC2154 # ${...} is for kiln, and common.bash sets the variables
load common

layered() {
    mkdir -p configs/optimizer
    printf '_target_: sgd\nmomentum: 0.9\n' >configs/optimizer/heavy.yaml
    printf 'defaults: [{optimizer: heavy}, _self_]\nbase: 0.1\nlr: 1\n' >configs/common.yaml
    printf 'defaults:\n  - common\n  - _self_\nlr: ${eval:"${base} * ${batch_size} / 256"}\n' >e.yaml
}

@test "--explain lists each file, line and override that set a key, then the keys that it reads" {
    layered
    succeeds config e.yaml batch_size=128 --explain lr --json
    holds 'map([.key, .value]) == [["lr", 0.05], ["base", 0.1], ["batch_size", 128]]'
    holds '.[0].history[1:] | map([.file, .line]) == [["configs/common.yaml", 3], ["e.yaml", 4]]'
    holds '.[2].history | map([.override, .value]) == [[null, 64], ["batch_size=128", 128]]'
    succeeds config e.yaml lr=3 --explain lr
    [[ ${lines[0]} == "lr = 3" && ${lines[4]} == e.yaml:4* && ${lines[5]} == "command line: lr=3"* ]]
}

@test "--explain shows choices, removals and defaults, and spells an unknown key" {
    layered
    succeeds config e.yaml optimizer=heavy optimizer.momentum=0.5 --explain optimizer --json
    holds '.[0].history[1:] | map([.key, .override]) ==
           [["optimizer", "optimizer=heavy"], ["optimizer.momentum", "optimizer.momentum=0.5"]]'
    echo 'optimizer: rmsprop' >>e.yaml
    succeeds config e.yaml --explain optimizer.momentum --json
    holds '.[0] | .is_default and .value == 0 and (.history | map([.line, .removed]) == [[2, false], [5, true]])'
    succeeds config e.yaml '~callbacks.checkpoint' --explain callbacks.checkpoint.keep
    [[ $output == *"keep has no value"*"~callbacks.checkpoint"*"(removed)" ]]
    succeeds config e.yaml freeze=[a] --explain 'freeze[0]' --explain optimizer.lr --json
    holds 'map(.key)[:3] == ["freeze.0", "optimizer.lr", "lr"]'
    exits 2 config e.yaml --explain bach_size
    says "did you mean batch_size"
}

@test "--tree shows the configs in the order in which they are merged" {
    layered
    succeeds config e.yaml scheduler=linear --tree --json
    holds 'map([.depth, .config, .package]) == [[0, "default", "_global_"], [0, "e", null],
           [1, "common", null], [2, "optimizer: heavy", "optimizer"], [2, "_self_", "_global_"],
           [1, "_self_", "_global_"], [1, "scheduler: linear", "scheduler"]]'
}

@test "--diff compares experiments and runs" {
    experiment regression
    succeeds train regression.yaml lr=0.02
    succeeds config regression.yaml optimizer=sgd --diff latest --json
    holds '. == [{key: "optimizer", first: {_target_: "sgd"}, second: null},
                 {key: "lr", first: 0.01, second: 0.02}]'
    succeeds config results/regression/* --diff results/regression/*/checkpoints/last.ckpt
    says "the same"
    succeeds config regression.yaml seed=1 --diff regression.yaml
    [[ ${lines[1]} =~ ^seed\ +1\ +0$ ]]
}

@test "hydra.run.dir places a run, --resume finds it, and a warning names what has no effect" {
    for task in regression autoencoder; do
        experiment $task
        cat >>$task.yaml <<'YAML'
root: outputs
hydra:
  run: {dir: '${root}/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}'}
  job: {chdir: true}
YAML
        succeeds train $task.yaml
        says "run folder: outputs/20" "hydra.job.chdir is one of Hydra's own settings"
    done
    succeeds train regression.yaml --resume num_epochs=3 --json
    grep -q "_target_: regression" "$(jq -r .run <<<"$output")/config.yaml"
    succeeds train regression.yaml run_dir=typed
    says "run folder: typed"
    succeeds config regression.yaml run_dir=typed 'experiment_name=${hydra:runtime.output_dir}' --resolve --json
    holds ".experiment_name == \"$(pwd -P)/typed\""
}

@test "files with a BOM, CRLF or other letters compose like clean ones, and faults get their line" {
    mkdir -p configs/extra
    printf '# @package _global_\nexperiment_name: größer 鳥\nseed: 4\n' >configs/extra/names.yaml
    printf 'defaults:\n  - extra: names\n# é\nlr: 1e-3\n' >e.yaml
    succeeds config e.yaml --resolve
    local clean=$output
    [[ $clean == *"experiment_name: größer 鳥"* ]]
    sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' e.yaml configs/extra/names.yaml
    succeeds config e.yaml --resolve
    [[ $output == "$clean" ]]
    printf 'sweep:\r\n\tmode: zip\r\n' >>configs/extra/names.yaml
    exits 2 config e.yaml
    says "configs/extra/names.yaml:5:" "replace the tab"
    printf 'lr: 2\r\n' >>e.yaml
    exits 2 config e.yaml
    says "e.yaml:5: duplicate key lr" "line 4"
}

@test "a group's option that is written as a component is pointed to the defaults list" {
    echo 'model: mlp' >e.yaml
    exits 2 config e.yaml --resolve
    says "e.yaml:1" 'defaults: [/model: mlp]'
    exits 2 config e.yaml model.layers.1.out_features=8
    says 'defaults: [/model: mlp]'
    mkdir -p theirs/model model
    echo '_target_: linear' | tee theirs/model/far.yaml >model/near.yaml
    for name in far near; do
        echo "model: $name" >e.yaml
        exits 2 config e.yaml --resolve --config-dir theirs
        says "defaults: [/model: $name]"
    done
    echo 'task: {gan: {discriminator: mlp}}' >e.yaml
    exits 2 config e.yaml --resolve
    says 'defaults: [_self_, /model@task.discriminator: mlp]'
    echo 'defaults: [_self_, /model@task.discriminator: mlp]' >>e.yaml
    sed -i 's/{discriminator: mlp}/{}/' e.yaml
    succeeds config e.yaml --resolve --format json
    holds '.task.discriminator._target_ == "sequential"'
}
