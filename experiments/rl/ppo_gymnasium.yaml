# PPO on an environment in Python, which needs gymnasium and pyzmq there.
# For one of your own in mine.py, add dataset.id=mine:Maze-v0.
task:
  ppo:
    total_timesteps: 200000
    n_steps: 128
    gamma: 0.99
    normalize_observations: true
    normalize_rewards: true
dataset: {gymnasium: {id: Acrobot-v1, num_envs: 16, val_episodes: 16}}
optimizer: {adam: {eps: 1.0e-5}}
scheduler: {linear: {start_factor: 1, end_factor: 0}}

lr: 0.001
clip_grad_norm: 0.5
batch_size: 128
log_interval: 800
validation_interval: 10
