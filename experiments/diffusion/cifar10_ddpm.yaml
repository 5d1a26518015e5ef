# A class-conditional diffusion model of CIFAR-10.
# size=tiny is a quick trial.
defaults:
  - /dataset: cifar10
  - /optimizer: adam
  - /callback: samples
  - _self_

size: full
sizes:
  full: {channels: [128, 256, 256, 256], blocks: 2, lr: 0.0002, ema_decay: 0.9999, epochs: 500}
  tiny: {channels: [16, 32], blocks: 1, lr: 0.002, ema_decay: 0.95, epochs: 1}

task:
  diffusion: {prediction: v, beta_schedule: cosine, condition: class, guidance: 1.5}
dataset:
  val_fraction: 0
  transforms: minimal
model:
  unet:
    channels: ${sizes.${size}.channels}
    blocks: ${sizes.${size}.blocks}
    attention: [1]
    dropout: 0.1
callbacks:
  samples: {count: 20, every_epochs: 10}

lr: ${sizes.${size}.lr}
clip_grad_norm: 1
ema_decay: ${sizes.${size}.ema_decay}
batch_size: 128
num_epochs: ${sizes.${size}.epochs}
