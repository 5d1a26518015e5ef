# Predicts house values in California's districts: add dataset.path=housing.csv.
# For a table of your own, also set dataset.target, and task=classification if that holds classes.
defaults:
  - /dataset: table
  - /model: mlp
  - /optimizer: adamw
  - /scheduler: cosine_annealing
  - _self_

task: regression
dataset:
  target: median_house_value

lr: 0.005
batch_size: 128
num_epochs: 60
log_interval: 500
