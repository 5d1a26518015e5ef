# Fashion-MNIST through a latent of 32 numbers.
defaults:
  - /dataset: fashion_mnist
  - /optimizer: adamw
  - /scheduler: one_cycle
  - /callback: samples
  - _self_

task: autoencoder
model:
  conv_autoencoder: {channels: [32, 64], latent_dim: 32}
metrics: [psnr]

lr: 0.003
batch_size: 64
num_epochs: 5
