# Inverted residuals as in MobileNetV2 and EfficientNet: depthwise 3x3 and 5x5, some with a stride.
task: classification
synthetic: {shape: [3, 101, 85], classes: 37}
batch_size: 23
lr: 0.001
model:
  sequential:
    layers:
      - conv2d: {out_channels: 19, kernel_size: 3, stride: 2, padding: 1, bias: false}
      - batch_norm
      - relu
      - sequential:
          layers:
            - conv2d: {out_channels: 75, kernel_size: 1, bias: false}
            - batch_norm
            - relu
            - conv2d:
                {out_channels: 75, kernel_size: 3, stride: 2, padding: 1, groups: 75, bias: false}
            - batch_norm
            - relu
            - conv2d: {out_channels: 27, kernel_size: 1, bias: false}
            - batch_norm
      - residual:
          layers:
            - conv2d: {out_channels: 107, kernel_size: 1, bias: false}
            - batch_norm
            - relu
            - conv2d: {out_channels: 107, kernel_size: 3, padding: 1, groups: 107, bias: false}
            - batch_norm
            - relu
            - conv2d: {out_channels: 27, kernel_size: 1, bias: false}
            - batch_norm
      - sequential:
          layers:
            - conv2d: {out_channels: 107, kernel_size: 1, bias: false}
            - batch_norm
            - silu
            - conv2d:
                {out_channels: 107, kernel_size: 5, stride: 2, padding: 2, groups: 107, bias: false}
            - batch_norm
            - silu
            - conv2d: {out_channels: 43, kernel_size: 1, bias: false}
            - batch_norm
      - repeat:
          times: 2
          layers:
            - residual:
                layers:
                  - conv2d: {out_channels: 171, kernel_size: 1, bias: false}
                  - batch_norm
                  - silu
                  - conv2d:
                      {out_channels: 171, kernel_size: 5, padding: 2, groups: 171, bias: false}
                  - batch_norm
                  - silu
                  - conv2d: {out_channels: 43, kernel_size: 1, bias: false}
                  - batch_norm
      - sequential:
          layers:
            - conv2d: {out_channels: 255, kernel_size: 1, bias: false}
            - batch_norm
            - silu
            - conv2d:
                {out_channels: 255, kernel_size: 3, stride: 2, padding: 1, groups: 255, bias: false}
            - batch_norm
            - silu
            - conv2d: {out_channels: 83, kernel_size: 1, bias: false}
            - batch_norm
      - repeat:
          times: 2
          layers:
            - residual:
                layers:
                  - conv2d: {out_channels: 331, kernel_size: 1, bias: false}
                  - batch_norm
                  - silu
                  - conv2d:
                      {out_channels: 331, kernel_size: 5, padding: 2, groups: 331, bias: false}
                  - batch_norm
                  - silu
                  - conv2d: {out_channels: 83, kernel_size: 1, bias: false}
                  - batch_norm
      - conv2d: {out_channels: 499, kernel_size: 1, bias: false}
      - batch_norm
      - silu
      - global_avg_pool
      - linear: {out_features: 37}
