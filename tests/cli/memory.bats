#!/usr/bin/env bats
# Recomputation, the memory plan against what a run uses, and the work that freezing saves.
# shellcheck disable=SC2154 # common.bash sets $stderr
load common

MIB=$((1 << 20))

# deep_experiment TASK: like `experiment`, with enough layers for recomputation to pay.
deep_experiment() {
    local conv='{conv2d: {out_channels: 4, kernel_size: 3, padding: 1}}' before block after=linear
    experiment "$1"
    case $1 in
    regression)
        before='{linear: {out_features: 32}}'
        block="$before, batch_norm, tanh, {dropout: {p: 0.1}}"
        ;;
    classification)
        before="$conv, {max_pool2d: {kernel_size: 3, stride: 1}}"
        block="{residual: {layers: [$conv, batch_norm, silu, {dropout: {p: 0.1}}, $conv]}}"
        after='flatten, linear'
        ;;
    language_model)
        before='{embedding: {embedding_dim: 8}}, {position_embedding: {max_length: 6}}'
        block='{residual: {layers: [layer_norm, {self_attention: {num_heads: 2, causal: true}}]}},
               {residual: {layers: [layer_norm, {linear: {out_features: 32}}, gelu,
                                    {linear: {out_features: 8}}, {dropout: {p: 0.1}}]}}'
        ;;
    esac
    sed -i '/^model:/,$d; s/^batch_size: 8/batch_size: 50/; s/^num_epochs: 2/max_steps: 2/' "$1.yaml"
    cat >>"$1.yaml" <<YAML
optimizer: sgd
model: {sequential: {layers: [$before, {repeat: {times: 12, layers: [$block]}}, $after]}}
YAML
}

# planned PART ARGUMENT...: the bytes that `kiln check` plans.
planned() {
    kiln check "${@:2}" --json 2>/dev/null | jq -e ".memory.$1"
}

# peak ARGUMENT...: runs kiln, and leaves in $used the most bytes that it had in memory.
peak() {
    if grep -qa '__[at]san_init' "$KILN"; then skip "a sanitizer's own memory hides kiln's"; fi
    /usr/bin/time -f %M -o peak.txt "$KILN" "$@" >/dev/null 2>peak.err || complain "$(<peak.err)"
    used=$((1024 * $(<peak.txt)))
}

# within BYTES A B
within() {
    (($2 - $3 <= $1 && $3 - $2 <= $1)) || complain "$2 and $3 differ by more than $1"
}

@test "recomputing halves the activations, and changes no weight or statistic beyond rounding" {
    for task in regression classification language_model; do
        deep_experiment "$task"
        (($(planned activations "$task.yaml" recompute=true) * 2 < $(planned activations "$task.yaml")))
        for micro in 50 20; do
            rm -rf kept recomputed
            succeeds train "$task.yaml" micro_batch_size=$micro run_dir=kept
            succeeds train "$task.yaml" micro_batch_size=$micro run_dir=recomputed recompute=true
            near <(weights kept) <(weights recomputed)
            near <(jq '.["train/grad_norm"]' kept/metrics.jsonl) \
                <(jq '.["train/grad_norm"]' recomputed/metrics.jsonl)
        done
    done
}

@test "auto recomputes only to fit, and before the micro-batch shrinks" {
    deep_experiment classification
    plain=$(planned required classification.yaml)
    least=$(planned required classification.yaml recompute=true)
    succeeds check classification.yaml memory_limit="$plain" --json
    holds '.recompute == false and .micro_batch_size == 50'
    never_says recomputing
    succeeds check classification.yaml memory_limit="$least" --json
    holds '.recompute and .micro_batch_size == 50'
    says "recomputing activations"
    never_says "batch norm"
    succeeds check classification.yaml memory_limit="$least" recompute=false --json
    holds '.recompute == false and .micro_batch_size < 50'
    succeeds check classification.yaml memory_limit=$((least - 1)) --json
    holds '.micro_batch_size < 50 and .memory.required <= .memory.limit'
    succeeds check classification.yaml memory_limit="$least" micro_batch_size=50 --json
    holds .recompute
    exits 2 check classification.yaml recompute=sometimes
    says "recompute: expected true or false or auto"
}

@test "a resumed run goes on recomputing, and takes it up if it no longer fits without" {
    deep_experiment classification
    least=$(planned required classification.yaml recompute=true)
    succeeds train classification.yaml memory_limit="$least" run_dir=whole
    exits 75 train classification.yaml memory_limit="$least" run_dir=run max_wall_time_sec=1e-9
    succeeds train --resume=run memory_limit=auto
    says "recomputing activations, as the run has so far"
    holds .choices.recompute <(entry run manifest.json)
    same_run whole run
    exits 75 train classification.yaml run_dir=roomy max_wall_time_sec=1e-9
    succeeds train --resume=roomy memory_limit="$least"
    holds '.choices | .recompute and .micro_batch_size == 50' <(entry roomy manifest.json)
}

# Leaves regression.yaml with 20 MiB of weights, in tensors of 1 MiB.
heavy_experiment() {
    experiment regression
    sed -i '/^model:/,$d; s/^num_epochs: 2/max_steps: 2/' regression.yaml
    echo 'model: {sequential: {layers: [{repeat: {times: 21, layers: [{linear: {out_features: 512}},
                                                                      tanh]}}, linear]}}' >>regression.yaml
}

@test "micro-batches add to the gradients without a second copy of them" {
    heavy_experiment
    options=(regression.yaml micro_batch_size=4)
    (($(planned activations "${options[@]}") < $(planned gradients "${options[@]}") / 2))
}

@test "a run that saves, resumes, tests its best or starts from weights uses what was planned" {
    heavy_experiment
    options=(regression.yaml ema_decay=0.9 lr=0.1 optimizer=adam dataset.test=regression-val.npz
        validation_interval_steps=1)
    total=$(planned total "${options[@]}")
    (($(planned checkpoint "${options[@]}") == MIB))
    peak train "${options[@]}" run_dir=run
    within $((12 * MIB)) "$used" "$total"
    peak train --resume=run max_steps=4 lr=10
    holds '.best.step < 4' run/summary.json
    within $((12 * MIB)) "$used" "$total"
    peak train "${options[@]}" load_checkpoint_path=run
    within $((12 * MIB)) "$used" "$total"
}

@test "ten times the samples take only the mapped file's memory, which no limit counts" {
    experiment regression
    for format in npz safetensors; do
        for count in 2000 20000; do
            samples regression "$count.$format" count=$count features=500
        done
        growth=$(($(wc -c <20000.$format) - $(wc -c <2000.$format)))
        for shuffle in true false; do
            options=(regression.yaml dataset.val=null batch_size=100 num_epochs=1 "shuffle=$shuffle")
            peak train "${options[@]}" dataset.train=2000.$format
            few=$used
            limit=$(planned required "${options[@]}" dataset.train=2000.$format)
            options+=("dataset.train=20000.$format" "memory_limit=$limit")
            peak train "${options[@]}"
            ((used - few < growth + 2 * MIB && limit < growth))
            within $((12 * MIB)) "$used" "$(planned total "${options[@]}")"
        done
    done
}

@test "data that is unpacked into memory counts against the limit" {
    experiment regression
    samples regression large.npz count=10000 features=500
    options=(regression.yaml dataset.val=null)
    limit=$(planned required "${options[@]}" dataset.train=large.npz)
    unzip -q large.npz && zip -q1 packed.npz input.npy target.npy
    succeeds check "${options[@]}" dataset.train=packed.npz --json
    holds '.memory | .data >= 2e7 and .mapped_data == 0'
    exits 2 check "${options[@]}" dataset.train=packed.npz memory_limit="$limit"
    says "training needs" "save the arrays uncompressed"
}

# The layers that have nodes in a backward pass.
backward_layers() {
    KILN_DUMP_PASSES=1 kiln check "$@" 2>&1 | sed -n 's/.*# \([0-9.]*\) backward$/\1/p' | sort -u | xargs
}

@test "no gradient is computed below the first trainable layer" {
    experiment classification
    [[ $(backward_layers classification.yaml) == "0 1 2 3 4 5" ]]
    [[ $(backward_layers classification.yaml 'freeze=[0]') == "1 2 3 4 5" ]]
    [[ $(backward_layers classification.yaml 'freeze=[0,1]') == 5 ]]
    # Nor is the gradient of that layer's input.
    input_gradient='= (matmul|linear) .*: float32 \[8, 48\]  # 5 backward'
    KILN_DUMP_PASSES=1 succeeds check classification.yaml
    grep -qE "$input_gradient" <<<"$stderr"
    KILN_DUMP_PASSES=1 succeeds check classification.yaml 'freeze=[0,1]'
    run ! grep -qE "$input_gradient" <<<"$stderr"
}

@test "recomputing never plans more activations than going without" {
    for task in "${TASKS[@]}"; do
        experiment "$task"
        (($(planned activations "$task.yaml" recompute=true) <= $(planned activations "$task.yaml")))
    done
}

@test "a backup does not hold a long history in memory" {
    experiment regression
    peak train regression.yaml max_steps=2 run_dir=run remote_backup.destination=backup
    local short=$used
    seq 5000000 >>run/log.txt
    peak train --resume=run max_steps=4
    within $((8 * MIB)) "$used" "$short"
    cmp -n 38000000 run/log.txt backup/*/*/log.txt
    [[ -z $(find run -name '*partial*') ]]
}
