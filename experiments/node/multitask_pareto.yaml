# One encoder of Fashion-MNIST serves a classifier and a decoder. MGDA weighs their losses.
defaults:
  - /scheduler: one_cycle
  - _self_

task: graph
nodes:
  images: {dataset: fashion_mnist}
  encoder:
    model: [flatten, {linear: {out_features: 256}}, gelu, {linear: {out_features: 64}}, layer_norm]
  classifier:
    input: encoder
    model: [{linear: {out_features: 64}}, gelu, linear]
  decoder:
    input: encoder
    model: [{linear: {out_features: 256}}, gelu, {linear: {out_features: 784}}, {reshape: [1, 28, 28]}]
  classes: {loss: cross_entropy, pred_key: classifier}
  pixels: {loss: mse, pred_key: decoder, target_key: input}
  accuracy: {metric: accuracy}
loss_weighting: {mgda: {normalize: loss+}} # the pixels' small gradient would take all the weight

lr: 0.003
batch_size: 128
num_epochs: 8
