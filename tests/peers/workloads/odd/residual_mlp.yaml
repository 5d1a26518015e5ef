# A network for rows of numbers, with named layers.
task: classification
synthetic: {shape: [53], classes: 3}
batch_size: 101
lr: 0.001
model:
  sequential:
    layers:
      stem: {linear: {out_features: 127}}
      blocks:
        repeat:
          times: 3
          layers:
            - residual:
                layers:
                  norm: batch_norm
                  up: {linear: {out_features: 211, bias: false}}
                  act: relu
                  down: {linear: {out_features: 127}}
                shortcut: [identity]
      gate: {softmax: {dim: 1}}
      norm: layer_norm
      head: {linear: {out_features: 3}}
      log: {log_softmax: {dim: 1}}
