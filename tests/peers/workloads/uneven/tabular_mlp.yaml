# A residual MLP for rows of numbers.
task: classification
synthetic: {shape: [437], classes: 23}
batch_size: 251
lr: 0.001
model:
  sequential:
    layers:
      - linear: {out_features: 509}
      - repeat:
          times: 4
          layers:
            - residual:
                layers:
                  - batch_norm
                  - linear: {out_features: 1021}
                  - relu
                  - linear: {out_features: 509}
      - layer_norm
      - relu
      - linear: {out_features: 23}
