#!/usr/bin/env bats
# The corners of plugins: the cache, and the sorts of loss, data and environment that no example has.
# shellcheck disable=SC2016,SC2154 # common.bash sets the variables
load ../cli/common
load ../cli/plugins

@test "the cache serves concurrent runs, and follows the source, its headers and the compiler" {
    with_charbonnier
    export KILN_DATA=$PWD/cache
    mkdir src
    echo '#define HELP "first"' >help.h
    { echo '#include "../help.h"' && sed 's/"sqrt.*"/HELP/' charbonnier.c; } >src/loss.c
    local list=(list loss plugins=src/loss.c) pid pids=()
    for _ in 1 2 3; do
        kiln "${list[@]}" >/dev/null 2>&1 &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do wait "$pid"; done
    succeeds "${list[@]}"
    never_says compiling
    run -0 env PATH=/nowhere "$KILN" "${list[@]}"
    cut_in_half cache/plugins/*/*.so
    succeeds "${list[@]}"
    says compiling
    echo '#define HELP "second"' >help.h
    succeeds "${list[@]}"
    [[ $output == *second* ]]
    CC=no-cc exits 2 "${list[@]}"
    says "there is no C compiler no-cc"
    run -2 env PATH=/nowhere "$KILN" check regression.yaml
    [[ $output == *"regression.yaml:8: the plugin charbonnier.c: there is no C compiler"* ]]

    sed -i 's|"../help.h"|<help.h>|' src/loss.c
    CC="cc -I$PWD" succeeds "${list[@]}"
    echo '#define HELP "third"' >help.h
    CC="cc -I$PWD" succeeds "${list[@]}"
    [[ $output == *third* ]]
    mkdir tmp
    TMPDIR=$PWD/tmp KILN_DATA=$PWD/help.h succeeds check regression.yaml
    rmdir tmp
}

@test "an environment may show pictures and take numbers" {
    with_drift
    succeeds train drift.yaml run_dir=run
    holds '.test["test/episode_return"] == 5' run/summary.json
    exits 2 check drift.yaml dataset.fault=lack
    says 'either `choices` or `action_size`'
}

@test "losses of labels and of samples agree with the built-in ones, also in pieces" {
    example poly_loss.c
    local task norm='{group_norm: {num_groups: 1}}' common=(max_steps=3 optimizer=sgd)
    for task in classification segmentation language_model; do
        experiment "$task" "$norm"
        succeeds train "$task.yaml" "${common[@]}" loss=cross_entropy loss.ignore_index=255 "run_dir=$task-want"
        succeeds train "$task.yaml" "${common[@]}" plugins=poly_loss.c loss=poly loss.epsilon=0 \
            loss.ignore_index=255 micro_batch_size=3 "run_dir=$task"
        near <(weights "$task") <(weights "$task-want")
    done
    with_layer layer_norm
    succeeds train regression.yaml "${common[@]}" run_dir=want
    succeeds train regression.yaml "${common[@]}" loss=sample_mse micro_batch_size=3 run_dir=got
    near <(weights got) <(weights want)
    exits 2 check regression.yaml loss=sample_mse loss.fault=shape
    says "loss (sample_mse): per_sample must give one value for each row"
}

@test "a data set of pictures is split, augmented and named in errors, and a buffer is kept" {
    example
    echo "{plugins: $FIXTURES/odd.c, dataset: {tiles: {transforms: [random_horizontal_flip]}},
model: {sequential: {layers: [counted_conv, flatten, linear]}}, batch_size: 8, max_steps: 5}" >tiles.yaml
    resumes_exactly 2 tiles.yaml num_workers=2
    (($(weights whole model 0.steps) == 5))
    succeeds check tiles.yaml --json
    holds '.data.samples == {train: 22, val: 2, test: 0} and .data.fields[1].classes == 3'
    exits 3 train tiles.yaml dataset.fault=value
    says "cannot read the input of train sample 7: dataset (tiles): it is torn"
    exits 3 check tiles.yaml dataset.fault=lack
    says "no tiles today"
    exits 3 check tiles.yaml dataset.count=0
    exits 2 check tiles.yaml dataset.fault=shape
    says "uint8 is for pictures"
}
