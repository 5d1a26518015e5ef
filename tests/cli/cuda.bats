#!/usr/bin/env bats
# The CUDA back end, on the stand-in libraries.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets these variables, and each test has its own

load common
load ../cuda/stand_in

SMALL=(regression.yaml batch_size=10 optimizer=sgd max_steps=12 log_interval=4)

@test "on cuda, the tasks of samples and PPO agree with the CPU and resume exactly" {
    use_stand_in
    DTYPES=bfloat16 "$ROOT/tests/cuda/check_tasks.sh" "${TASKS[@]}" ppo
    DTYPES='float32 float16' "$ROOT/tests/cuda/check_tasks.sh" regression
}

@test "on cuda, a step adds three graphs, its samples' numbers, and no wait" {
    use_stand_in
    experiment regression
    local long=("${SMALL[@]}" validation_interval=99 log_interval=999) before
    STAND_IN=counts succeeds train "${long[@]}" max_steps=20
    says 'on cuda:0 (stand-in' 'in bfloat16'
    before=$(grep '^{' <<<"$stderr")
    STAND_IN=counts succeeds train "${long[@]}" max_steps=120
    counted "$before as \$b | .launches == \$b.launches and .waits == \$b.waits and .compiles == 0 and
        .graphs - \$b.graphs == 300 and .uploaded - \$b.uploaded < 100 * 80"
    for file in "$KILN_DATA"/kernels/*; do flip_bit "$file"; done
    STAND_IN=counts succeeds train "${long[@]}" max_steps=20
    counted '.compiles > 0'
}

@test "on cuda, a lack of memory, plans or kernels costs only speed" {
    use_stand_in
    experiment segmentation '{group_norm: {num_groups: 2}}'
    samples segmentation segmentation.npz count=32 size=32
    samples segmentation segmentation-val.npz count=4 size=32
    local options=(segmentation.yaml dtype=float32 batch_size=32 optimizer=sgd max_steps=2)
    succeeds train "${options[@]}" device=cpu run_dir=want
    while IFS='|' read -r fault words; do
        STAND_IN=$fault succeeds train "${options[@]}" "run_dir='$fault'"
        (($(grep -c "$words" <<<"$stderr") == 1)) || complain "$stderr"
        near <(weights want) <(weights "$fault")
    done <<'CASES'
memory=4500000|split into micro-batches\|micro-batches of
no_plan|cuDNN refuses
broken=op_tanh|does not compile
CASES
}

@test "a checkpoint moves between cuda and the CPU, and each command runs on both" {
    use_stand_in
    experiment regression
    local options=("${SMALL[@]}" dtype=float32)
    succeeds train "${options[@]}" device=cpu run_dir=want
    exits 75 train "${options[@]}" run_dir=run max_wall_time_sec=1e-9
    CUDA_VISIBLE_DEVICES='' exits 75 train --resume=run
    says 'was on cuda and is now on cpu'
    succeeds train --resume=run device=cuda max_wall_time_sec=null profiler=default
    near <(weights want) <(weights run)
    succeeds eval run --json
    holds "(.[\"val/loss\"] - $(jq '.best.value' want/summary.json) | fabs) < 1e-5"
    for device in cpu cuda; do succeeds predict run regression-val.npz dtype=auto device=$device -o $device.csv; done
    near <(tail -n +2 cpu.csv | tr , '\n') <(tail -n +2 cuda.csv | tr , '\n')
    STAND_IN=gpus=0 succeeds export onnx run
}

@test "on cuda, attention is fused in each layer that has a half type" {
    use_stand_in
    seq 99 >text.txt
    echo '{task: language_model, tokenizer: bytes, dataset: {text: {path: text.txt, max_length: 16}},
        model: {llama: {num_hidden_layers: 3, hidden_size: 16, num_attention_heads: 2}}, drop_last: true, batch_size: 2}' >a.yaml
    KILN_DUMP_PASSES=1 succeeds check a.yaml 'float32_layers=[model.layers.0]'
    [[ $(grep -E '^ *[0-9]+:? +attention_grad' <<<"$stderr" | grep -o 'layers\.[0-9]' | sort -u | xargs) == 'layers.1 layers.2' ]]
}

@test "the jobs of a sweep take the GPUs in turn" {
    use_stand_in
    experiment regression
    STAND_IN=gpus=2 succeeds train "${SMALL[@]}" -m lr=0.1,0.01 --jobs 2 run_dir=sweep
    grep -q 'on cuda:0' sweep/0/log.txt
    grep -q 'on cuda:1' sweep/1/log.txt
}

@test "device=cuda fails with the cause, auto takes the CPU, and doctor tells why" {
    use_stand_in
    experiment regression
    mkdir driver alone
    ln -s "$KILN_CUDA_PATH/libcuda.so.1" driver
    cp "$KILN" alone
    while IFS='|' read -r setting words warns; do
        (
            export "${setting?}" KILN_DATA=$PWD/no-kernels
            exits 2 check regression.yaml device=cuda
            says "$words"
            succeeds train regression.yaml max_steps=1
            says 'on cpu'
            if [[ $warns ]]; then says "not using cuda: " "$words"; else never_says cuda; fi
            succeeds doctor --json
            holds ".no_gpu | contains(\"$words\")"
        )
    done <<CASES
STAND_IN=gpus=0|finds no GPU|
STAND_IN=driver=11080|driver is too old: it is for CUDA 11.8|yes
STAND_IN=capability=61|its compute capability is 6.1|yes
STAND_IN=broken=KERNEL|NVRTC cannot compile for this GPU|yes
KILN_CUDA_PATH=$PWD/driver|is not found in KILN_CUDA_PATH|yes
KILN=$PWD/alone/kiln|kiln-cuda.so is not beside it|yes
CASES
    exits 2 check regression.yaml device=cuda:1
    says 'the driver finds 1 GPU'
    STAND_IN=capability=75 succeeds train regression.yaml max_steps=1
    never_says float16
}

@test "the libraries of an active Python environment come before a toolkit's" {
    use_stand_in
    local wheel=$PWD/venv/lib/python3.12/site-packages/nvidia/cu13/lib
    mkdir -p "$wheel" venv/bin
    cp -a "$KILN_CUDA_PATH"/* "$wheel"
    VIRTUAL_ENV=$PWD/venv KILN_CUDA_PATH='' succeeds doctor --json
    holds '.libraries[] | select(.library == "cuDNN") | .version | contains("site-packages")'
}

@test "the real NVRTC compiles a transformer without spills, and the real cuDNN plans it" {
    use_stand_in
    use_real_libraries
    experiment language_model
    KILN_DATA=$PWD STAND_IN=dry,$REAL succeeds train language_model.yaml model.layers.0.embedding_dim=32 batch_size=10 max_steps=1
    never_says warning
}
