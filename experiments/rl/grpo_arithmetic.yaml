# Improves the newest run of rl/sft_arithmetic by GRPO. Of the further sums here, it is told only
# whether its own answers are right.
load_checkpoint_path: rl/sft_arithmetic
task:
  grpo: {rewards: [exact_match], num_generations: 8}
dataset: {arithmetic: {digits: 3, train_count: 20000, max_length: 14}}
generation: {max_new_tokens: 5}
optimizer: {adamw: {weight_decay: 0}}
scheduler: {cosine_annealing: {warmup_steps: 20}}

lr: 0.0004
clip_grad_norm: 1
batch_size: 256
max_steps: 4000
log_interval: 100
validation_interval_steps: 400
