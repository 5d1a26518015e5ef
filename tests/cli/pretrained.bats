#!/usr/bin/env bats
# Starting from published weights. The Hub is a cache folder of the test's own.
load common

COMMIT=0123456789012345678901234567890123456789
REPOSITORY=hub/models--org--tiny
SNAPSHOT=$REPOSITORY/snapshots/$COMMIT

# Puts a small ViT for 4 classes and 8x8 images into the cache, and writes tune.yaml for it.
publish() {
    export HF_HUB_CACHE=$PWD/hub HF_HUB_OFFLINE=1 HF_TOKEN=made-up-token HF_ENDPOINT=file://$PWD/no-hub
    samples classification data.npz count=16 size=8
    printf '%s\n' 'dataset: {arrays: {train: data.npz}}' 'batch_size: 8' 'max_steps: 2' \
        'load_checkpoint_path: hf://org/tiny' >tune.yaml
    succeeds train tune.yaml load_checkpoint_path=null run_dir=original model=vit_ti_16 \
        model.patch_size=4 model.num_layers=1 model.hidden_dim=12 model.stochastic_depth_prob=0.5
    mkdir -p $SNAPSHOT $REPOSITORY/refs
    succeeds export safetensors original -o $SNAPSHOT/model.safetensors
    printf %s $COMMIT >$REPOSITORY/refs/main
    jq -n '{model_type: "vit", patch_size: 4, num_hidden_layers: 1, num_attention_heads: 3,
            hidden_size: 12, intermediate_size: 48}' >$SNAPSHOT/config.json
    jq -n '{image_mean: [0.25], image_std: [0.5]}' >$SNAPSHOT/preprocessor_config.json
}

@test "a pretrained model supplies the model and the normalisation, and the run names its commit" {
    publish
    succeeds train tune.yaml lr=0 run_dir=run
    says "loaded 20 of the model's 20 tensors"
    same_entries original run model.safetensors
    grep -q "hf://org/tiny@$COMMIT" run/config.yaml
    grep -qF 'mean: [0.25]' run/config.yaml
    run ! grep -r made-up-token run
    succeeds train tune.yaml lr=0 load_checkpoint_path=$SNAPSHOT dataset.mean=0.75 run_dir=local
    same_entries original local model.safetensors
    grep -q 'mean: 0.75' local/config.yaml
    rm $SNAPSHOT/preprocessor_config.json
    succeeds check tune.yaml
    says "does not say how its inputs were normalised"
}

@test "a pretrained model gets a head for other classes, and positions for another size" {
    publish
    samples classification other.npz count=16 size=12 classes=3
    succeeds train tune.yaml lr=0 dataset.train=other.npz run_dir=run
    says "loaded 18 of the model's 20 tensors" "from 2x2 patches to 3x3" \
        "\`heads.head\` starts fresh: it has 3 outputs, and the source has 4"
    diff <(weights original model conv_proj.weight) <(weights run model conv_proj.weight)
    exits 2 check tune.yaml model=vit_ti_16 model.patch_size=4 model.hidden_dim=12 model.num_layers=2
    says "encoder_layer_1.ln_1.weight is missing"
    succeeds check tune.yaml model=vit_s_16 model.patch_size=4 model.hidden_dim=12 model.num_layers=1
    says "model.num_heads is 6, but" "was trained with 3"
    samples classification other.npz count=16 size=10
    exits 2 check tune.yaml dataset.train=other.npz
    says "patches of 4 pixels do not tile"
}

@test "a run from a pretrained model resumes, evaluates and exports without it" {
    publish
    succeeds train tune.yaml run_dir=whole
    exits 75 train tune.yaml run_dir=run max_wall_time_sec=1e-9
    succeeds train tune.yaml -m lr=0.1,0.2 run_dir=sweep
    rm -r hub sweep/1
    exits 3 train tune.yaml
    says "lacks model.safetensors of hf://org/tiny, and HF_HUB_OFFLINE is set"
    unset HF_HUB_OFFLINE
    succeeds train tune.yaml --resume run_dir=run max_wall_time_sec=null
    never_says edited
    same_entries whole run model.safetensors
    succeeds eval run --split train
    succeeds export onnx run
    rm run/checkpoints/*
    jq '.status = "stopped"' whole/summary.json >run/summary.json
    exits 3 train --resume=run
    says "only a new run downloads"
    exits 3 train --resume=sweep
    says "only a new run downloads"
    [[ ! -e hub ]]
}
