# A DCGAN of Fashion-MNIST. With task.condition=class, `kiln generate --class Bag` picks the kind.
defaults:
  - /dataset: fashion_mnist
  - /optimizer: adam
  - /scheduler: cosine_annealing
  - /callback: samples
  - _self_

task:
  gan:
    latent_dim: 64
    discriminator:
      dcgan_discriminator: {channels: 32}
dataset:
  val_fraction: 0
model:
  dcgan_generator: {channels: 32}
optimizer:
  betas: [0.5, 0.999]
callbacks:
  samples: {count: 64}

lr: 0.001
ema_decay: 0.998
batch_size: 64
num_epochs: 12
