# Forecasts four days of a power transformer's seven hourly readings: add dataset.path=ETTh1.csv.
defaults:
  - /dataset: time_series
  - /optimizer: adamw
  - /scheduler: cosine_annealing
  - _self_

task: regression
dataset:
  input_length: 96
  horizon: 96
  # The published protocol: 12, 4 and 4 months of 30 days, with a forecast from every hour.
  val_start: 2017-06-26
  test_start: 2017-10-24
  end: 2018-02-21
  look_back: true
model:
  linear_forecaster: {individual: true, window_norm: none}
metrics: [mse, mae]

lr: 0.002
batch_size: 32
num_epochs: 20
log_interval: 500
