# Teaches a vision-language-action policy to push blocks, from 64 of an expert's episodes.
defaults:
  - /model: vla
  - _self_

task: behavior_cloning
dataset: {push_blocks: {expert_episodes: 64, val_episodes: 200, test_episodes: 500}}
optimizer: {adamw: {weight_decay: 0.5}}
scheduler: {cosine_annealing: {warmup_steps: 100}}

lr: 0.003
clip_grad_norm: 1
batch_size: 64
num_epochs: 400
log_interval: 1300
validation_interval: 25
