#!/usr/bin/env bats
# The CUDA back end without a GPU, in full: every task and type, NVIDIA's own compiler and planner,
# and proof that the stand-in catches faults.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets these variables, and each test has its own

load ../cli/common
load ../cuda/stand_in

@test "on cuda, every task agrees with the CPU and resumes exactly in every type" {
    use_stand_in
    "$ROOT/tests/cuda/check_tasks.sh"
}

@test "on cuda, so does every task on two ranks, over NCCL" {
    use_stand_in
    [[ -f $BUILT/kiln-mpi.so && -e $KILN_CUDA_PATH/libnccl.so.2 ]] || skip "kiln was built without MPI or NCCL"
    ASAN_OPTIONS=detect_leaks=0 STAND_IN=gpus=2 RANKS=2 DTYPES='float32 float16' "$ROOT/tests/cuda/check_tasks.sh"
}

@test "on cuda, the op table compiles without spills and plans, for an A100 and an H100" {
    use_stand_in
    use_real_libraries
    for capability in 80 90; do
        STAND_IN=$REAL,capability=$capability "$BUILT/tests/unit" on_a_gpu
    done
}

@test "on cuda, each shipped experiment compiles without spills and plans, at its full size" {
    use_stand_in
    use_real_libraries
    "$MAKE_DATA" idx fashion count=256 classes=10 size=28
    "$MAKE_DATA" photos photos count=256 classes=2 size=24
    "$MAKE_DATA" pairs pairs count=64 size=24
    seq 999999 >text.txt
    { echo date,a,b,c,d,e,f,g; seq 0 14399 | sed 's/.*/2016-07-01 UTC + & hours/' | date -uf - '+%F %T,%H,%d,%m,%j,%u,%U,%y'; } >hours.csv
    seq 2000 | sed 's/.*/{"prompt": "&", "completion": "&"}/' >talks.jsonl
    for capability in 80 90; do
        while read -r name data options; do
            # shellcheck disable=SC2086 # there may be several options
            KILN_DATA=$PWD/$capability STAND_IN=dry,$REAL,capability=$capability succeeds train "$name" \
                "dataset.path=$data" max_steps=1 $options
            never_says refuses
            never_says compile
        done <<LIST
classification/fashion_cnn fashion
classification/cifar10 photos
classification/imagenet photos
classification/finetune_resnet18 photos load_checkpoint_path=null
segmentation/camvid_unet pairs
autoencoder/fashion_ae fashion
flow/mixture_of_experts fashion
flow/adaptive_loop fashion
autoencoder/fashion_vae fashion
autoencoder/fashion_mae fashion
autoencoder/vq_vae_transformer fashion
autoencoder/compression_ae photos
autoencoder/compression_unet photos
gan/fashion_dcgan fashion
gan/cityscapes_seg pairs
diffusion/fashion_ddpm fashion
diffusion/cifar10_ddpm photos
timeseries/etth1 hours.csv
autoregressive/shakespeare_char text.txt
autoregressive/wikitext_lm text.txt
nanochat/pretrain text.txt model.depth=4
nanochat/sft talks.jsonl
autoregressive/finetune_lora talks.jsonl load_checkpoint_path=autoregressive/wikitext_lm chat_format=plain dataset.max_length=512
LIST
        for name in rl/ppo_cartpole rl/ppo_pendulum rl/{sft,grpo}_arithmetic vla/vla_{bc,rl_ppo} timeseries/spatiotemporal; do
            KILN_DATA=$PWD/$capability STAND_IN=dry,$REAL,capability=$capability succeeds train "$name" max_steps=1
            never_says refuses
            never_says compile
        done
        for name in node/node_train_autoencoder node/multitask_pareto; do
            STAND_IN=dry,$REAL,capability=$capability succeeds train "$name" nodes.images.dataset.path=fashion max_steps=1
            never_says refuses
            never_says compile
        done
        STAND_IN=dry,$REAL,capability=$capability succeeds check nanochat/pretrain dataset.path=text.txt
        never_says refuses
    done
}

@test "on cuda, a swapped leading dimension, a missing barrier and a missing wait are each caught" {
    use_stand_in
    cp -r "$ROOT/Makefile" "$ROOT/backends" .
    ln -s "$ROOT/core" "$ROOT/packaging" "$ROOT/tests" .
    mkdir -p mutant/tests
    cp "$BUILT/tests/unit" mutant/tests
    ln -s "$KILN_CUDA_PATH" ../kiln-cuda.so mutant/tests
    while IFS='|' read -r file change expected; do
        cp "backends/cuda/$file" whole
        sed -i "$change" "backends/cuda/$file"
        make -s BUILD=mutant CFLAGS=-O0 mutant/kiln-cuda.so
        run mutant/tests/unit on_a_gpu
        [[ $output == *"$expected"* ]] || complain "$change: $output"
        cp whole "backends/cuda/$file"
    done <<'CASES'
module/matmul.c||Failures: 0, Errors: 0
module/matmul.c|s/height == 1 ? width : down/max_i64(width, height)/|are not in the GPU's memory
kernels/common.cuh|/^ *__syncthreads();$/d|sum of rows, output in float32
module/transfers.c|/cuStreamWaitEvent/d|uploads_arrive_whole_and_in_order
module/transfers.c|s/gpu_wait(gpu, self->buffers.*;/true;/|uploads_arrive_whole_and_in_order
CASES
}
