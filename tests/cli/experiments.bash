# A tiny experiment for each task. MAKE_DATA names the program that makes its samples.
# shellcheck disable=SC2034 # the tests read these variables

PREDICTIVE_TASKS=(classification regression autoencoder language_model segmentation masked_autoencoder)
GENERATIVE_TASKS=(gan diffusion)
TASKS=("${PREDICTIVE_TASKS[@]}" "${GENERATIVE_TASKS[@]}")
# These have no files of samples. dppo is ppo with a diffusion policy.
ACTING_TASKS=(ppo behavior_cloning dppo grpo)
ALL_TASKS=("${TASKS[@]}" "${ACTING_TASKS[@]}" graph)

# acting_experiment TASK: writes TASK.yaml.
acting_experiment() {
    local blocks='num_envs: 2, max_episode_steps: 7, val_episodes: 3, test_episodes: 2'
    local vla='{diffusion_policy: {horizon: 3, denoising_steps: 2, width: 8, depth: 1, encoder:
        {vla_encoder: {channels: [4], strides: [4], keypoints: 2, text_width: 4}}}}'
    printf 'batch_size: 8\nlr: 0.001\nthreads: 1\nmax_steps: 14\n' >"$1.yaml"
    case $1 in
    ppo)
        echo 'task: {ppo: {n_steps: 10, n_epochs: 2, ent_coef: 0.01, target_kl: 0.01,
                           normalize_observations: true, normalize_rewards: true}}
dataset: {cartpole: {num_envs: 2, max_episode_steps: 15, val_episodes: 3, test_episodes: 2}}
model: {sequential: {layers: [{linear: {out_features: 12}}, tanh, {dropout: {p: 0.2}}, linear]}}'
        ;;
    behavior_cloning)
        echo "task: behavior_cloning
dataset: {push_blocks: {$blocks, expert_episodes: 6, val_fraction: 0.17}}
model: $vla"
        ;;
    dppo)
        echo "task: {ppo: {n_steps: 10, n_epochs: 2, min_denoising_std: 0.5}}
dataset: {push_blocks: {$blocks}}
model: $vla"
        ;;
    grpo)
        seq 23 | sed 's/.*/{"question": "&", "answer": &}/' >grpo.jsonl
        echo 'task: {grpo: {num_generations: 2, steps_per_generation: 2, n_epochs: 2, beta: 0.1,
                            rewards: {even: {regex: {pattern: "^[02468]"}}, length: {weight: 0.1}}}}
dataset: {chat: {path: grpo.jsonl, max_length: 6}}
tokenizer: {characters: {special_tokens: [<|endoftext|>]}}
chat_format: {custom: {user: "{content}", assistant: "{content}{eos}"}}
generation: {max_new_tokens: 3, temperature: 0.7}
model: {gpt2: {n_layer: 1, n_head: 2, n_embd: 8}}'
        ;;
    esac >>"$1.yaml"
}

# Writes graph.yaml: two phases, three modes on two datasets, and some of each flow.
graph_experiment() {
    "$MAKE_DATA" vectors graph.npz count=50
    "$MAKE_DATA" vectors graph-val.npz count=13 seed=1
    "$MAKE_DATA" regression graph-fit.npz count=20
    cat >graph.yaml <<'YAML'
mode: graph
nodes:
  points: {dataset: {arrays: {train: graph.npz, val: graph-val.npz}}, tags: [pretrain, sort]}
  lines: {dataset: {arrays: {train: graph-fit.npz, val: graph-fit.npz}}, tags: fit}
  encoder: {model: [{linear: {out_features: 6}}, batch_norm, tanh, {dropout: {p: 0.2}}]}
  decoder: {model: [{loop: {times: 2, halt: learned, layers: tanh}}, linear], input: encoder, tags: pretrain}
  sorter: {model: {gate: {num_experts: 2, experts: linear}}, input: encoder, tags: sort}
  fitter: {model: linear, input: encoder, tags: fit}
  copy: {loss: mse, pred_key: decoder, target_key: input, tags: pretrain}
  labels: {loss: cross_entropy, tags: sort}
  near: {loss: mse, tags: fit}
  far: {loss: {expression: softplus(pred - 2 * target)}, tags: fit}
  accuracy: {metric: accuracy, tags: sort}
phases:
  pretrain: {steps: 3}
  tune: {modes: [sort, fit]}
loss_weighting: mgda
batch_size: 8
lr: 0.01
num_epochs: 2
threads: 1
YAML
}

# experiment TASK [NORM]: writes TASK.yaml, with TASK.npz to train on: 50 samples in 7 batches, of
# which the last is short. The model has dropout, and NORM, which is a batch norm unless given.
experiment() {
    local task=$1 norm=${2:-batch_norm} layers fields=
    if [[ " ${ACTING_TASKS[*]} " == *" $task "* ]]; then
        acting_experiment "$task"
        return
    fi
    if [[ $task == graph ]]; then
        graph_experiment
        return
    fi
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

# The same without the gate, whose balance loss is no sum over samples.
experiment_of_sums() {
    experiment "$@"
    sed -i 's/{gate: .*}}, input/linear, input/' "$1.yaml"
}

# samples TASK FILE [OPTION...]
samples() {
    local -A kinds=([classification]=images [regression]=regression [autoencoder]=autoencode
        [language_model]=tokens [segmentation]=masks [masked_autoencoder]=images
        [gan]=autoencode [diffusion]=autoencode)
    "$MAKE_DATA" "${kinds[$1]}" "$2" size=6 length=6 "${@:3}"
}

# model_inputs TASK FILE.safetensors: what `kiln predict` takes for the task's experiment.
model_inputs() {
    case $1 in
    ppo) "$MAKE_DATA" vectors "$2" count=3 features=4 ;;
    grpo) "$MAKE_DATA" tokens "$2" count=3 length=6 ;;
    graph) "$MAKE_DATA" vectors "$2" count=3 ;;
    diffusion)
        "$MAKE_DATA" vectors noisy.safetensors count=3
        "$KILN" checkpoint edit noisy.safetensors --rename target=time -o "$2"
        ;;
    behavior_cloning | dppo)
        # A black picture and an empty instruction, after a header of 256 bytes.
        printf '\0\1\0\0\0\0\0\0%-256s' '{"image": {"dtype": "U8", "shape": [32, 32, 3], "data_offsets": [0, 3072]},
            "instruction": {"dtype": "U8", "shape": [40], "data_offsets": [3072, 3112]}}' >"$2"
        truncate -s +3112 "$2"
        ;;
    *) samples "$1" "$2" count=3 ;;
    esac
}
