# Depthwise, grouped and dilated convolutions, on sizes that divide by nothing.
task: classification
synthetic: {shape: [3, 45, 37], classes: 7}
batch_size: 19
lr: 0.001
model:
  sequential:
    layers:
      - conv2d: {out_channels: 21, kernel_size: [5, 3], stride: 2, padding: [2, 1], bias: false}
      - batch_norm
      - leaky_relu: {negative_slope: 0.1}
      - repeat:
          times: 2
          layers:
            - residual:
                layers:
                  - conv2d: {out_channels: 63, kernel_size: 1, bias: false}
                  - batch_norm: {momentum: 0.3}
                  - silu
                  - conv2d: {out_channels: 63, kernel_size: 3, padding: 1, groups: 63}
                  - relu
                  - conv2d: {out_channels: 21, kernel_size: 1, groups: 3}
      - max_pool2d: {kernel_size: 3, stride: 2, padding: 1, ceil_mode: true}
      - residual:
          layers:
            - conv2d: {out_channels: 35, kernel_size: 3, padding: same, dilation: [2, 3], groups: 7}
            - group_norm: {num_groups: 5}
            - avg_pool2d: {kernel_size: 3, stride: 2, padding: 1, count_include_pad: false}
          shortcut:
            - conv2d: {out_channels: 35, kernel_size: 1, stride: 2}
      - gelu
      - global_avg_pool
      - dropout: {p: 0}
      - linear: {out_features: 7}
