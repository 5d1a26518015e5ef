# Predicts a column of classes in your own table: add dataset.path=FILE dataset.target=COLUMN.
defaults:
  - /dataset: table
  - /model: mlp
  - /optimizer: adamw
  - /scheduler: cosine_annealing
  - _self_

task: classification
dataset:
  target: ???
optimizer: {weight_decay: 0.3}

lr: 0.005
batch_size: 128
num_epochs: 60
log_interval: 500
