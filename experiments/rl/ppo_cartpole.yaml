# Balances a pole on a cart with PPO, in a few seconds. 500 is the best return.
task:
  ppo: {total_timesteps: 100000, n_steps: 32, n_epochs: 20, gamma: 0.98, gae_lambda: 0.8}
dataset: {cartpole: {num_envs: 8, val_episodes: 20}}
optimizer: {adam: {eps: 1.0e-5}}
scheduler: {linear: {start_factor: 1, end_factor: 0}}

lr: 0.001
clip_grad_norm: 0.5
batch_size: 256
log_interval: 400
validation_interval: 40
