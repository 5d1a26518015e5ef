# Predicts a column of numbers in your own table: add dataset.path=FILE dataset.target=COLUMN.
defaults:
  - /dataset: table
  - /model: mlp
  - /optimizer: adamw
  - /scheduler: cosine_annealing
  - _self_

task: regression
dataset:
  target: ???
# With less decay the model grows too sure of itself, and the intervals of loss=student_t_nll too narrow.
optimizer: {weight_decay: 0.3}

lr: 0.005
batch_size: 128
num_epochs: 60
log_interval: 500
