# Each Fashion-MNIST picture as 7 x 7 codes from a book of 256.
# For your own photos, add dataset=image_folder dataset.path=FOLDER dataset.image_size=64.
# size=tiny is a quick trial.
defaults:
  - /dataset: fashion_mnist
  - /optimizer: adamw
  - /scheduler: one_cycle
  - /callback: samples
  - _self_

size: full
sizes:
  full: {channels: [32, 64], epochs: 2}
  tiny: {channels: [8, 16], epochs: 1}

task: autoencoder
model:
  vq_vae:
    channels: ${sizes.${size}.channels}
    transformer_layers: 1
    latent_channels: 4
    num_codes: 256
metrics: [psnr, code_usage, code_perplexity]

lr: 0.003
batch_size: 64
num_epochs: ${sizes.${size}.epochs}
