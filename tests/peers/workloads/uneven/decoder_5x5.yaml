# An autoencoder of 5x5 convolutions that goes down by strides and up by transposed convolutions.
task: autoencoder
synthetic: {shape: [3, 45, 37]}
batch_size: 21
lr: 0.0005
model:
  sequential:
    layers:
      - conv2d: {out_channels: 37, kernel_size: 5, stride: 2, padding: 2}
      - leaky_relu: {negative_slope: 0.2}
      - conv2d: {out_channels: 75, kernel_size: 5, stride: 2, padding: 2, bias: false}
      - batch_norm
      - leaky_relu: {negative_slope: 0.2}
      - residual:
          layers:
            - conv2d: {out_channels: 75, kernel_size: 5, padding: 2}
            - group_norm: {num_groups: 5}
            - silu
            - conv2d: {out_channels: 75, kernel_size: 3, padding: 1}
      - conv_transpose2d: {out_channels: 51, kernel_size: 5, stride: 2, padding: 2, bias: false}
      - batch_norm
      - relu
      - conv2d: {out_channels: 51, kernel_size: 5, padding: 2}
      - relu
      - conv_transpose2d: {out_channels: 29, kernel_size: 3, stride: 2, padding: 1, bias: false}
      - batch_norm
      - relu
      - conv2d: {out_channels: 3, kernel_size: 5, padding: 2}
