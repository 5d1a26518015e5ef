# An autoencoder of Fashion-MNIST, wired from nodes. It ends with the weights that `task: autoencoder`
# gives the same layers.
defaults:
  - /scheduler: one_cycle
  - _self_

task: graph
nodes:
  images: {dataset: fashion_mnist}
  encoder:
    input: images
    model:
      - conv2d: {out_channels: 16, kernel_size: 3, stride: 2, padding: 1}
      - gelu
      - flatten
      - linear: {out_features: 32}
  decoder:
    input: encoder
    model:
      - linear: {out_features: 256}
      - gelu
      - linear: {out_features: 784}
      - reshape: [1, 28, 28]
  reconstruction: {loss: mse, pred_key: decoder, target_key: input}
  psnr: {metric: psnr, pred_key: decoder, target_key: input}
  adamw: {optimizer: adamw}

lr: 0.003
batch_size: 64
num_epochs: 5
