# Improves the newest run of vla/vla_bc by PPO over its denoising steps (DPPO).
# dataset=remote_simulator acts in a simulator behind the bridge instead.
defaults:
  - /model: vla
  - /dataset: push_blocks
  - _self_

load_checkpoint_path: vla/vla_bc
task:
  ppo:
    total_timesteps: 800000
    n_steps: 64
    n_epochs: 3
    gamma: 0.95
    gae_lambda: 0.9
    min_denoising_std: 0.5
dataset: {val_episodes: 200, test_episodes: 500}
optimizer: {adam: {}}
optimizer_groups:
  critic: {params: critic, lr_scale: 10}
scheduler: {linear: {start_factor: 1, end_factor: 0}}

lr: 0.0003
batch_size: 256
log_interval: 480
validation_interval: 20
