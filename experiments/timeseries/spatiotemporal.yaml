# Forecasts generated sites that follow their neighbours with a lag. It needs no file.
defaults:
  - /model: spatiotemporal_transformer
  - /optimizer: adamw
  - /scheduler: cosine_annealing
  - _self_

task: regression
dataset:
  coupled_sites: {num_sites: 6, lag: 4, input_length: 8, horizon: 4, test_fraction: 0.1}
model: {window_norm: none}
metrics: [mse]

lr: 0.01
batch_size: 32
num_epochs: 4
log_interval: 250
