# Rewards the newest run of nanochat/sft for right answers to GSM8K's word problems.
# size=tiny follows the tiny runs; dataset.path names a local copy of the problems.
defaults:
  - /dataset: gsm8k
  - _self_

size: full
sizes:
  full: {length: 512, new: 256, group: 16, batch: 256, steps: 470}
  tiny: {length: 256, new: 128, group: 8, batch: 32, steps: 200}

load_checkpoint_path: nanochat/sft
task:
  grpo:
    num_generations: ${sizes.${size}.group}
    rewards:
      gsm8k: {}
      format: {regex: {pattern: '\n#### -?[\d,.]+$', weight: 0.1}}
dataset:
  max_length: ${sizes.${size}.length}
  overlong: skip
generation:
  max_new_tokens: ${sizes.${size}.new}
optimizer: {adamw: {weight_decay: 0}}
scheduler: {linear: {start_factor: 1, end_factor: 0}}

lr: 0.00005
clip_grad_norm: 1
batch_size: ${sizes.${size}.batch}
max_steps: ${sizes.${size}.steps}
log_interval: 10
validation_interval_steps: ${eval:'${max_steps} // 4'}
