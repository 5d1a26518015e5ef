#!/usr/bin/env bats
# Mixed precision on the CPU, and float16's loss scale.
# shellcheck disable=SC2154 # bats sets these variables

load common

@test "half types end near float32, and layers that are exempt do not round" {
    experiment classification
    for dtype in float32 bfloat16 float16; do
        succeeds train classification.yaml dtype=$dtype run_dir=$dtype
        holds "(.final[\"val/loss\"] - $(jq '.final["val/loss"]' float32/summary.json) | fabs) < 0.03" $dtype/summary.json
    done
    says 'in float16'
    run ! same_entries float32 bfloat16 model.safetensors
    succeeds train classification.yaml dtype=bfloat16 'float32_layers=[0,5]' run_dir=exempt
    same_entries float32 exempt model.safetensors
    succeeds export onnx bfloat16
}

@test "an overflow halves the scale and changes no weight, and the scale is saved" {
    experiment classification
    local options=(classification.yaml dtype=float16 log_interval=1 loss_scaler.init_scale=1073741824
        loss_scaler.growth_interval=4 max_steps=30 ema_decay=0.5)
    succeeds train "${options[@]}" run_dir=whole
    never_says 'not finite'
    # shellcheck disable=SC2016 # jq's variable
    logged whole 'map(.["train/loss_scale"]) as $s | $s[0:3] == [1073741824, 536870912, 268435456] and
        any(range(1; length); $s[.] == 2 * $s[. - 1])'
    exits 75 train "${options[@]}" run_dir=parts max_wall_time_sec=1e-9
    weights parts >after_one
    exits 75 train --resume=parts
    cmp after_one <(weights parts)
    run ! cmp -s after_one <(weights whole)
    succeeds train --resume=parts max_wall_time_sec=null
    same_run whole parts
}

@test "the layer that gives a regression's numbers is never rounded" {
    experiment regression
    sed -i '/^model/,$d' regression.yaml
    echo 'model: {sequential: {layers: [linear]}}' >>regression.yaml
    for dtype in float32 bfloat16; do succeeds train regression.yaml dtype=$dtype run_dir=$dtype; done
    same_entries float32 bfloat16 model.safetensors
}

@test "a resumed run may change its type" {
    experiment regression
    exits 75 train regression.yaml run_dir=run max_wall_time_sec=1e-9
    exits 75 train --resume=run dtype=float16
    succeeds train --resume=run dtype=bfloat16 max_wall_time_sec=null
}

@test "a wrong type, layer or device is named" {
    experiment classification
    while IFS='|' read -r override words; do
        exits 2 check classification.yaml "$override"
        says "$words"
    done <<'CASES'
dtype=float64|use auto, float32, bfloat16 or float16
device=gpu|use auto, cpu, cuda or cuda:N
device=cuda|device=cpu does without
float32_layers=[nothing]|nothing matches no layer
float32_layers=[0]|since dtype is float32
loss_scaler.init_scale=4|only float16 needs a scale
CASES
}
