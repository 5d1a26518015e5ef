# Swings a pendulum up with a Gaussian policy. A return near -150 is as good as it gets.
task:
  ppo:
    total_timesteps: 200000
    n_steps: 256
    gamma: 0.95
    normalize_observations: true
    normalize_rewards: true
dataset: {pendulum: {num_envs: 16, val_episodes: 50}}
optimizer: {adam: {eps: 1.0e-5}}
scheduler: {linear: {start_factor: 1, end_factor: 0}}

lr: 0.002
clip_grad_norm: 0.5
batch_size: 128
log_interval: 320
validation_interval: 5
