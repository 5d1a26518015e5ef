# A classifier of Fashion-MNIST in which each picture takes two of eight experts.
defaults:
  - /dataset: fashion_mnist
  - /scheduler: one_cycle
  - _self_

task: classification
model:
  - flatten
  - linear: {out_features: 128}
  - residual:
      - layer_norm
      - gate:
          num_experts: 8
          top_k: 2
          experts: [{linear: {out_features: 64}}, gelu, {linear: {out_features: 128}}]
  - layer_norm
  - linear

lr: 0.003
batch_size: 128
num_epochs: 8
