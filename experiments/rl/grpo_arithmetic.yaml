# Improves the newest run of rl/sft_arithmetic by GRPO. It never sees these sums' answers, only
# whether its own are right.
load_checkpoint_path: rl/sft_arithmetic
task:
  grpo: {rewards: [exact_match], num_generations: 8}
dataset: {arithmetic: {digits: 3, train_count: 20000, max_length: 14}}
generation: {max_new_tokens: 5}
optimizer: {adamw: {weight_decay: 0}}
scheduler: {cosine_annealing: {warmup_steps: 20}}

lr: 0.0001
clip_grad_norm: 1
batch_size: 256
max_steps: 1000
log_interval: 100
validation_interval_steps: 100
