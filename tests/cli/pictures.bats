#!/usr/bin/env bats
# kiln generate, predictions as pictures, the samples callback, and the shipped vision experiments.
# shellcheck disable=SC2154 # bats sets $output and $stderr
load common

# on_pictures TASK MODEL: writes a.yaml, for 50 pictures of 8 x 8 in four classes.
on_pictures() {
    "$MAKE_DATA" images a.npz count=50
    cat >a.yaml <<YAML
task: $1
model: $2
dataset: {arrays: {train: a.npz, class_names: [ant, bee, cat, dog]}}
batch_size: 10
lr: 0.01
num_epochs: 2
threads: 1
run_dir: run
YAML
}

# "WIDTH HEIGHT"
size_of() {
    od -An -tu4 --endian=big -j16 -N8 "$1" | xargs
}

floats() {
    od -An -v -w4 -tf4 -j128 "$1"
}

@test "generate writes a file each, a sheet or arrays" {
    on_pictures '{gan: {condition: class, discriminator: {dcgan_discriminator: {channels: 4, norm: spectral}}}}' \
        '{dcgan_generator: {channels: 4}}'
    succeeds train a.yaml
    succeeds generate run -n 5 -o out
    [[ $(cd out && echo *) == "$(echo sample-0000{0-class0,1-class1,2-class2,3-class3,4-class0}.png)" ]]
    [[ $(size_of out/sample-00004-class0.png) == "8 8" ]]
    succeeds generate run -n 3 -o bees --class bee
    cmp {out,bees}/sample-00001-class1.png
    run ! cmp -s out/sample-00000-class0.png bees/sample-00000-class1.png
    succeeds generate run
    [[ $(size_of samples.png) == "38 38" ]]
    succeeds generate run -n 7 -o out.npz
    [[ $(unzip -Z1 out.npz | xargs) == "pred.npy label.npy" ]]
    exits 2 generate run --class bea
    says "did you mean bee"
    exits 2 generate run -n 0
    exits 2 generate run -o out.gif
    exits 2 generate run -o a.npz
    exits 2 generate run lr=1
}

@test "a sample depends on its number and the seed, not on the batch" {
    for task in "${GENERATIVE_TASKS[@]}"; do
        experiment "$task"
        succeeds train "$task.yaml" run_dir="$task"
        succeeds generate "$task" -n 7 -o whole.npy
        succeeds generate "$task" -n 7 -o pieces.npy batch_size=3
        near <(floats whole.npy) <(floats pieces.npy)
        succeeds generate "$task" -n 7 -o other.npy seed=1
        run ! cmp -s whole.npy other.npy
        exits 2 generate "$task" -o folder
        says "which is no picture"
    done
}

@test "a generative run has no best checkpoint, and a plain autoencoder generates nothing" {
    experiment diffusion
    succeeds train diffusion.yaml run_dir=run
    [[ ! -e run/checkpoints/best.ckpt ]]
    exits 2 generate run task.guidance=2
    says "task.condition=class"
    exits 3 predict run diffusion-val.npz
    says "input, time"
    experiment autoencoder
    succeeds train autoencoder.yaml
    exits 2 generate latest
    says "kiln predict"
}

@test "with critic steps, the generator moves in one step of so many" {
    experiment gan
    succeeds check gan.yaml --json
    holds '[.layers[].layer] | index("0") and index("discriminator.0")'
    succeeds train gan.yaml task.discriminator_steps=3 log_interval=1 max_steps=7 run_dir=run
    logged run '[.[] | select(has("train/loss")) | .step] == [1, 4, 7] and all(.["train/discriminator/loss"] > 0)'
    (($(weights run optimizer step) == 3 && $(weights run discriminator_optimizer step) == 7))
}

@test "a model that does not suit its task is refused" {
    on_pictures diffusion '{conv2d: {kernel_size: 1}}'
    exits 2 check a.yaml
    says "is not told how noisy its input is" "add_condition"
    exits 2 check a.yaml model.out_channels=2
    says "but the task needs [1, 8, 8]"
    exits 2 check a.yaml task=masked_autoencoder
    says "task.patch_size: 16 does not divide"
    on_pictures autoencoder '{mae: {num_layers: 1, num_heads: 1, hidden_dim: 4}}'
    exits 2 check a.yaml
    says "needs the task masked_autoencoder"
}

@test "a term of the config takes the place of a model's own" {
    on_pictures autoencoder '{vae: {channels: [4], latent_dim: 3}}'
    echo 'loss: {container: {components: {pixel: {loss: mse}, prior: {loss: gaussian_kl}}}}' >>a.yaml
    exits 2 check a.yaml model.kl_weight=0.1
    says "the weight of kl would do nothing"
    succeeds train a.yaml
    logged run '.[-1] | has("train/loss/prior") and (has("train/loss/kl") | not)'
}

@test "a ViT starts from a masked autoencoder's encoder" {
    on_pictures '{masked_autoencoder: {patch_size: 2}}' '{mae: {num_layers: 1, num_heads: 2, hidden_dim: 8}}'
    succeeds train a.yaml
    on_pictures classification '{vit: {patch_size: 2, num_layers: 1, num_heads: 2, hidden_dim: 8}}'
    succeeds train a.yaml load_checkpoint_path=run strict=false lr=0 run_dir=vit
    near <(weights run model encoder.pos_embedding) <(weights vit model encoder.pos_embedding)
}

@test "the samples callback writes sheets, and changes nothing in the run" {
    on_pictures autoencoder '{vae: {channels: [4], latent_dim: 3}}'
    succeeds train a.yaml ema_decay=0.5 run_dir=plain
    succeeds train a.yaml ema_decay=0.5 callbacks.samples.count=12 callbacks.samples.every_steps=6
    [[ $(cd run/samples && echo *) == "$(echo step-0000{06,10}-{generated,predicted}.png)" ]]
    [[ $(size_of run/samples/step-000010-predicted.png) == "58 38" ]]
    same_entries plain run {model,ema}.safetensors
    experiment classification
    exits 2 check classification.yaml callback=samples
    says "makes no pictures"
}

@test "predict writes a mask of each photo's own size, and overwrites no data" {
    "$MAKE_DATA" pairs pairs count=24 classes=3
    cat >a.yaml <<YAML
task: segmentation
dataset: {image_pairs: {path: pairs, transforms: [resize: {size: [12, 12]}], val_fraction: 0}}
model: {conv2d: {kernel_size: 1}}
lr: 0.3
batch_size: 8
num_epochs: 10
run_dir: run
YAML
    succeeds train a.yaml
    succeeds predict run pairs/images -o mine/masks
    never_says warning
    cp -r pairs/images mine/
    for i in 0 23; do [[ $(size_of mine/masks/$i.png) == "$(size_of pairs/images/$i.png)" ]]; done
    succeeds eval run dataset.path=mine --json
    holds '.["train/iou"] > 0.85'
    exits 2 predict run pairs/images -o pairs/masks
    says "would overwrite pairs/masks/0.png"
    (cd pairs && exits 2 predict ../run images -o masks && says "would overwrite masks/0.png")
    exits 2 predict run mine/images -o mine/images
    exits 2 predict run pairs/images mine/images -o out
    says "two predictions would be written to out/0.png"
    succeeds predict run pairs/images/1.png -o one.png
    cmp one.png mine/masks/1.png
}

@test "predict writes reconstructions, and no pictures of classes" {
    on_pictures autoencoder '{vq_vae: {channels: [4], latent_channels: 2, num_codes: 5}}'
    succeeds train a.yaml
    succeeds predict run a.npz -o out/
    [[ $(size_of out/a-00049.png) == "8 8" ]]
    succeeds eval run 'metrics=[code_usage,code_perplexity]' --json
    holds '.["train/code_perplexity"] >= 1 and .["train/code_perplexity"] <= 5 * .["train/code_usage"]'
    experiment classification
    succeeds train classification.yaml
    exits 2 predict latest classification.npz -o out
    says "fit no PNG file"
}

@test "each shipped experiment takes a step on small files, and exports" {
    "$MAKE_DATA" idx fashion count=20 classes=10 size=28
    "$MAKE_DATA" photos photos count=6 classes=2 size=24
    "$MAKE_DATA" pairs pairs count=4 size=24
    while read -r name data options; do
        # shellcheck disable=SC2086 # there may be several options
        succeeds train "$name" "dataset.path=$data" batch_size=2 max_steps=1 run_dir="$name" $options
        [[ $name == classification/* ]] || compgen -G "$name/samples/*.png"
        succeeds export onnx "$name"
    done <<LIST
classification/cifar10 photos size=tiny
segmentation/camvid_unet pairs size=tiny
autoencoder/fashion_ae fashion
autoencoder/fashion_vae fashion
autoencoder/fashion_mae fashion
autoencoder/vq_vae_transformer fashion size=tiny
autoencoder/compression_ae photos size=tiny
autoencoder/compression_unet photos size=tiny
gan/fashion_dcgan fashion callbacks.samples.count=2
gan/cityscapes_seg pairs size=tiny
diffusion/fashion_ddpm fashion task.sampling_steps=2 callbacks.samples.count=1
diffusion/cifar10_ddpm photos size=tiny task.sampling_steps=2 callbacks.samples.count=1
LIST
    succeeds check classification/imagenet dataset.path=photos size=tiny
    succeeds check classification/finetune_resnet18 dataset.path=photos load_checkpoint_path=null
}
