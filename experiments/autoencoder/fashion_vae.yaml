# A variational autoencoder of Fashion-MNIST, from which `kiln generate` makes new pictures.
defaults:
  - /dataset: fashion_mnist
  - /optimizer: adamw
  - /scheduler: one_cycle
  - /callback: samples
  - _self_

task: autoencoder
model:
  vae: {channels: [32, 64], latent_dim: 16, kl_weight: 0.002}
metrics: [psnr]

lr: 0.003
batch_size: 64
num_epochs: 3
