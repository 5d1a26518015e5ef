# Fills in the three quarters of each Fashion-MNIST picture that it does not see.
defaults:
  - /dataset: fashion_mnist
  - /optimizer: adamw
  - /scheduler: one_cycle
  - /callback: samples
  - _self_

task:
  masked_autoencoder: {patch_size: 4, mask_ratio: 0.75}
model:
  mae: {num_layers: 4, num_heads: 4, hidden_dim: 64, decoder_layers: 1}

lr: 0.003
batch_size: 128
num_epochs: 3
