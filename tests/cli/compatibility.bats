#!/usr/bin/env bats
# What users wrote against a release, or stored with one, works in every later one. tests/compat has
# a record of each release: add to it, and never change it.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # jq expands these; common.bash sets the variables
load common
load ../compat/names

RECORDS=$(realpath "$BATS_TEST_DIRNAME/../compat")

# for_each_release FUNCTION: calls it in a folder with that release's files.
for_each_release() {
    local archive
    for archive in "$RECORDS"/*.tar.zst; do
        cd "$(mktemp -d -p "$BATS_TEST_TMPDIR")" && tar --extract --zstd --no-same-owner --file "$archive"
        "$1"
    done
}

# covers OLD NEW [TOLERANCE]: the second JSON file has every key of the first, and its losses.
covers() {
    holds '.[0] as $old | .[1] as $new | ($old | [paths(scalars)] - ($new | [paths])) == [] and
        ($old | [paths(numbers) | select(.[-1] | tostring | endswith("/loss"))] | all(. as $path |
            ($old | getpath($path)) as $value | ($new | getpath($path)) - $value | fabs <= '"${3:-1e-4}"' * (1 + ($value | fabs))))' \
        <(jq -s . "$1" "$2")
}

@test "every command, option, component, field, default and function is still there" {
    promised_names | LC_ALL=C sort -u >names
    for record in "$RECORDS"/*.txt; do
        missing=$(LC_ALL=C comm -23 "$record" names)
        [[ -z $missing ]] || complain "gone since ${record##*/}:"$'\n'"$missing"
    done
}

measures_alike() {
    for run in runs/*/; do
        succeeds eval "$run" --json
        covers "${run%/}.json" <(echo "$output")
        succeeds export onnx "$run" -o model.onnx
    done
    succeeds predict runs/table table.csv -o predicted.csv
    succeeds generate runs/shards --prompt 1 generation.max_new_tokens=2
}

@test "checkpoints of every task measure what they did, and export" {
    for_each_release measures_alike
}

# A draw in a rollout may go the other way on another processor.
ends_alike() {
    for run in runs/*/; do
        name=$(basename "$run")
        succeeds train "--resume=${run}checkpoints/step-6.ckpt" "run_dir=again/$name"
        covers "${run}summary.json" "again/$name/summary.json" "$([[ $name == *p?o ]] && echo 1e9 || echo 1e-3)"
        cmp <(jq .step "${run}metrics.jsonl") <(jq .step "again/$name/metrics.jsonl")
    done
    succeeds train --resume=sweep max_wall_time_sec=null --json
    holds '.status == "finished"' sweep/summary.json
}

@test "runs and sweeps resume, from token shards too, and end as they did" {
    for_each_release ends_alike
}

shows_whole() {
    succeeds runs runs --json
    holds "length == $(find runs -name summary.json | wc -l) and all(.status == \"finished\")"
    succeeds report runs/steered -o report.html
    never_says warning
    grep -q 'tensors/pred/points' report.html
    grep -q 'weights/0.weight/norm' report.html
}

@test "run folders are listed and reported whole" {
    for_each_release shows_whole
}

plugins_train() {
    cd plugins || return
    succeeds train spirals.yaml max_steps=3
    for source in *.c; do cc -shared -fPIC -Iinclude "$source" -o "${source%.c}.so" -lm; done
    sed -i '/^plugins/s/\.c\b/.so/g' ./*.yaml
    succeeds train spirals.yaml max_steps=3
    succeeds train corridor.yaml max_steps=3
}

@test "plugins work as sources, and as libraries that were built with their release's header" {
    for_each_release plugins_train
}
