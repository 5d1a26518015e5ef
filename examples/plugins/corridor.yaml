# Learns by PPO in an environment from a plugin.
plugins: [corridor.c]
task: {ppo: {total_timesteps: 6144, n_steps: 64, n_epochs: 4}}
dataset: corridor
model: {sequential: {layers: [{linear: {out_features: 16}}, tanh, linear]}}
lr: 0.003
