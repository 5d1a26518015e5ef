# Two convolutions with batch norm, on Fashion-MNIST.
defaults:
  - /dataset: fashion_mnist
  - /optimizer: adamw
  - /scheduler: one_cycle
  - _self_

task: classification
model:
  sequential:
    layers:
      - conv2d: {out_channels: 32, kernel_size: 3, padding: 1, bias: false}
      - batch_norm
      - relu
      - max_pool2d: {kernel_size: 2}
      - conv2d: {out_channels: 64, kernel_size: 3, padding: 1, bias: false}
      - batch_norm
      - relu
      - max_pool2d: {kernel_size: 2}
      - flatten
      - dropout: {p: 0.25}
      - linear: {out_features: 128}
      - relu
      - linear

lr: 0.003
batch_size: 128
num_epochs: 8
