# A classifier of Fashion-MNIST that learns how many passes of one block each picture needs.
defaults:
  - /dataset: fashion_mnist
  - /scheduler: one_cycle
  - _self_

task: classification
model:
  - flatten
  - linear: {out_features: 64}
  - loop:
      times: 6
      halt: learned
      ponder_weight: 0.001
      passes_tag: passes
      layers:
        - residual: [{linear: {out_features: 128}}, gelu, {linear: {out_features: 64}}]
        - layer_norm
  - linear
metrics:
  passes: {expression: mean(passes)}

lr: 0.003
batch_size: 128
num_epochs: 8
