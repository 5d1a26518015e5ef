#!/usr/bin/env bats
# Usage, and the commands that only report.
# shellcheck disable=SC2016,SC2154 # ${...} is for kiln, and common.bash sets the variables
load common

@test "every command has --help, and is in the overview" {
    succeeds --help
    overview=$output
    for command in train check config eval predict export list help doctor completion; do
        [[ $overview == *"  $command "* ]]
        succeeds "$command" --help
        [[ $output == *"usage: kiln $command"* ]]
    done
    succeeds --version
    [[ $output =~ ^kiln\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
}

@test "bad usage exits with 2, and an unknown name gets the nearest" {
    while IFS='|' read -r arguments hint; do
        read -ra words <<<"$arguments"
        exits 2 "${words[@]}"
        says "$hint"
        [[ -z $output ]]
    done <<'CASES'
trian|did you mean train?
train|name an experiment
train a.yaml --resum|did you mean --resume?
train a.yaml --batch-size=4|batch_size=4
train a.yaml b.yaml|did not expect b.yaml
check|name an experiment
config a.yaml --format jsno|did you mean json?
config a.yaml --format|needs a value
eval|usage: kiln eval
predict latest|usage: kiln predict
export onxx latest|did you mean onnx?
list optimiser|did you mean optimizer?
help conv2|did you mean conv2d?
help loss adamw|no loss named adamw
help model resnt18|did you mean resnet18?
help optimiser sgd|no kind or group optimiser
help --schema conv2d|takes no name
help --reference --json|no other option
completion bsh|did you mean bash
doctor --json=1|takes no value
CASES
    exits 2
}

@test "list shows experiments and components" {
    mkdir experiments
    echo '# Mine.' >experiments/mine.yaml
    succeeds list --json
    holds '(.experiment | map(.name) | contains(["classification/fashion_cnn", "mine"])) and
           (.task | map(.name) | contains(["classification", "segmentation"]))'
    succeeds list models --json
    holds 'map(.name) | contains(["mlp", "resnet18"]) and (contains(["relu"]) | not)'
    succeeds list losses
    [[ $output == *cross_entropy* && $output != *adamw* ]]
}

@test "help shows fields, from the registry" {
    succeeds help torch.optim.SGD --json
    holds '.[0].fields[] | select(.name == "momentum") | .default == "0"'
    succeeds help linear --json
    holds '[.[].kind] == ["layer", "scheduler"]'
    succeeds help scheduler linear
    [[ $output == *start_factor* && $output != *out_features* ]]
    succeeds help batch_size
    [[ $output == *"samples per optimizer step"* ]]
}

@test "help describes a group's options, and a record with its group" {
    succeeds help resnet18
    [[ $output == *model=resnet18*"depth: 18"*zero_init_residual* ]]
    succeeds help profiler
    [[ $output == *skip_first*profiler=NAME*Perfetto* ]]
    succeeds help sweep
    [[ $output == *trials* ]]
    succeeds help export
    [[ $output == *"usage: kiln export"*"default false"* ]]
    succeeds help profiler trace --json
    holds '.[0] | .group == "profiler" and .config.active == 3'
    mkdir -p configs/size
    printf '# A small one.\nwidth: 1\n' >configs/size/small.yaml
    succeeds help size
    [[ $output == *"small  A small one."* ]]
}

@test "help prints a JSON Schema whose references all lead somewhere" {
    succeeds help --schema
    holds '[.. | ."$ref"? | strings | ltrimstr("#/definitions/")] - (.definitions | keys) == []'
    holds '.definitions."optimizer.sgd".properties.momentum | .default == 0 and .anyOf[0].minimum == 0'
}

@test "help --reference is what docs/reference.md holds" {
    kiln help --reference | diff "$BATS_TEST_DIRNAME/../../docs/reference.md" - ||
        complain "docs/reference.md is stale: run make reference"
}

@test "the hint for a bool fits where it was written" {
    echo 'shuffle: "yes"' >mine.yaml
    exits 2 config mine.yaml
    says "without quotes"
    exits 2 config mine.yaml shuffle=true recompute=yes
    says "write true or false"
    exits 2 config mine.yaml 'shuffle="true"'
    says "without quotes"
}

@test "doctor reports the processor and the libraries" {
    succeeds doctor --json
    holds '.cores > 0 and (.instruction_sets | length) > 0 and any(.libraries[]; .found)'
    succeeds doctor
    [[ $output == *libzip* ]]
}

@test "config prints the composed config, resolved on request" {
    printf 'width: 7\nbatch_size: ${width}\noptimizer: {sgd: {momentum: 0.9}}\n' >mine.yaml
    succeeds config mine.yaml optimizer.momentum=0.8 --format json
    holds '.batch_size == "${width}" and .optimizer == {_target_: "sgd", momentum: 0.8} and .seed == 0'
    succeeds config mine.yaml --resolve
    [[ $output == *$'\nbatch_size: 7\n'* ]]
    exits 2 config mine.yaml +sede=1
    succeeds config mine.yaml dataset=arrays
    [[ $output == *"???"* ]]
    succeeds config --config-dir . --config-name mine --resolve --json -- +other=1
    holds '. == {width: 7, batch_size: 7, optimizer: {sgd: {momentum: 0.9}}, other: 1}'
}

@test "every built-in choice of every group composes" {
    echo '{}' >empty.yaml
    for file in "$BATS_TEST_DIRNAME"/../../configs/*/*.yaml; do
        succeeds config empty.yaml "$(basename "$(dirname "$file")")=$(basename "$file" .yaml)"
    done
}

@test "check reports shapes, parameters, FLOPs and memory, and writes nothing" {
    experiment classification
    succeeds check classification.yaml 'freeze=[0]' --json
    holds '.layers[1] == {layer: "0", type: "conv2d", output: [8, 3, 4, 4], parameters: 30,
                          flops: (2 * 8 * 3 * 16 * 9)}'
    holds '.parameters == 232 and .trainable_parameters == 202 and .total_steps == 14'
    holds '.data.samples == {train: 50, val: 13, test: 0}'
    holds '.memory | .total == (del(.total, .required, .limit) | add) and .optimizer == 4 * (2 * 202 + 1)'
    succeeds check classification.yaml
    [[ $output == *"[8, 3, 4, 4]"* && $output == *"planned memory"* && ! -e results ]]
}

@test "results that cannot be written are a failure" {
    [[ -w /dev/full ]] || skip "there is no /dev/full"
    run -1 bash -c '"$0" list >/dev/full' "$KILN"
    [[ $output == *"cannot write"* ]]
}

@test "a warning is given once" {
    experiment regression
    echo 'hydra: {verbose: true}' >>regression.yaml
    for command in config check train; do
        succeeds "$command" regression.yaml
        [[ $(grep -c hydra.verbose <<<"$stderr") -eq 1 ]]
    done
}
