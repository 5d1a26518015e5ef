# A tiny experiment for each task. MAKE_DATA names the program that makes its samples.
# shellcheck disable=SC2034 # the tests read these variables

PREDICTIVE_TASKS=(classification regression autoencoder language_model segmentation masked_autoencoder)
GENERATIVE_TASKS=(gan diffusion)
TASKS=("${PREDICTIVE_TASKS[@]}" "${GENERATIVE_TASKS[@]}")

# experiment TASK [NORM]: writes TASK.yaml, with TASK.npz to train on: 50 samples in 7 batches, of
# which the last is short. The model has dropout, and NORM, which is a batch norm unless given.
experiment() {
    local task=$1 norm=${2:-batch_norm} layers fields=
    samples "$task" "$task.npz" count=50
    samples "$task" "$task-val.npz" count=13 seed=1
    layers="{linear: {out_features: 12}}, $norm, tanh, {dropout: {p: 0.2}}, linear"
    case $task in
    classification)
        layers="{conv2d: {out_channels: 3, kernel_size: 3}}, $norm, tanh, flatten,
                {dropout: {p: 0.2}}, linear"
        ;;
    segmentation)
        layers="{conv2d: {out_channels: 12, kernel_size: 1}}, $norm, tanh, {dropout: {p: 0.1}},
                {conv2d: {out_channels: 4, kernel_size: 3, padding: 1}}"
        ;;
    masked_autoencoder)
        fields='patch_size: 2, mask_ratio: 0.5'
        layers="flatten, {linear: {out_features: 12}}, $norm, tanh, {dropout: {p: 0.1}},
                {linear: {out_features: 36}}, {unflatten: {dim: 1, unflattened_size: [1, 6, 6]}}"
        ;;
    gan) fields="latent_dim: 8, discriminator: {sequential: {layers: [$layers]}}" ;;
    diffusion)
        fields='timesteps: 10, prediction: v, beta_schedule: cosine'
        layers="{linear: {out_features: 48}}, $norm, {add_condition: {width: 4}}, tanh,
                {dropout: {p: 0.2}}, linear"
        ;;
    language_model)
        layers="{embedding: {embedding_dim: 8}}, {position_embedding: {max_length: 6}},
                {residual: {layers: [layer_norm, {self_attention: {num_heads: 2, causal: true}}]}},
                {dropout: {p: 0.2}}, linear"
        ;;
    esac
    cat >"$task.yaml" <<YAML
task: {$task: {$fields}}
dataset: {arrays: {train: $task.npz, val: $task-val.npz}}
batch_size: 8
lr: 0.01
num_epochs: 2
threads: 1
model: {sequential: {layers: [$layers]}}
YAML
}

# samples TASK FILE [OPTION...]
samples() {
    local -A kinds=([classification]=images [regression]=regression [autoencoder]=autoencode
        [language_model]=tokens [segmentation]=masks [masked_autoencoder]=images
        [gan]=autoencode [diffusion]=autoencode)
    "$MAKE_DATA" "${kinds[$1]}" "$2" size=6 length=6 "${@:3}"
}
