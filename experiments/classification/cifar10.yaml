# A nine-layer residual network on CIFAR-10. size=tiny is a quick trial.
defaults:
  - /dataset: cifar10
  - /optimizer: sgd
  - /scheduler: one_cycle
  - _self_

size: full
sizes:
  full: {channels: [64, 128, 256, 512], epochs: 30}
  tiny: {channels: [8, 16, 32, 64], epochs: 1}

task: classification
dataset:
  transforms:
    - random_crop: {padding: 4, padding_mode: reflect}
    - random_horizontal_flip
    - random_erasing: {p: 0.25}
model:
  sequential:
    layers:
      - conv2d: {out_channels: "${sizes.${size}.channels.0}", kernel_size: 3, padding: 1, bias: false}
      - batch_norm
      - relu
      - conv2d: &narrow {out_channels: "${sizes.${size}.channels.1}", kernel_size: 3, padding: 1, bias: false}
      - max_pool2d: {kernel_size: 2}
      - batch_norm
      - relu
      - residual: {layers: [conv2d: *narrow, batch_norm, relu, conv2d: *narrow, batch_norm, relu]}
      - conv2d: {out_channels: "${sizes.${size}.channels.2}", kernel_size: 3, padding: 1, bias: false}
      - max_pool2d: {kernel_size: 2}
      - batch_norm
      - relu
      - conv2d: &wide {out_channels: "${sizes.${size}.channels.3}", kernel_size: 3, padding: 1, bias: false}
      - max_pool2d: {kernel_size: 2}
      - batch_norm
      - relu
      - residual: {layers: [conv2d: *wide, batch_norm, relu, conv2d: *wide, batch_norm, relu]}
      - global_avg_pool
      - linear
loss:
  cross_entropy: {label_smoothing: 0.1}
optimizer: {momentum: 0.9, nesterov: true, weight_decay: 0.0005}

lr: 0.2
batch_size: 256
num_epochs: ${sizes.${size}.epochs}
