# Down and up again, with transposed convolutions and both kinds of upsampling.
task: autoencoder
synthetic: {shape: [2, 29, 23]}
batch_size: 11
lr: 0.001
model:
  sequential:
    layers:
      - conv2d: {out_channels: 13, kernel_size: 5, stride: 3, padding: 2, padding_mode: reflect}
      - tanh
      - avg_pool2d: {kernel_size: [2, 3], ceil_mode: true}
      - conv2d: {out_channels: 7, kernel_size: 1}
      - sigmoid
      - conv_transpose2d:
          {out_channels: 18, kernel_size: [3, 5], stride: 2, padding: 1, output_padding: [1, 0]}
      - group_norm: {num_groups: 3}
      - silu
      - upsample: {scale_factor: 1.5}
      - conv_transpose2d: {out_channels: 38, kernel_size: 3, dilation: 2, groups: 2}
      - leaky_relu
      - upsample: {size: [29, 23], mode: bilinear}
      - conv2d: {out_channels: 47, kernel_size: 3, padding: 1}
      - conv2d: {out_channels: 2, kernel_size: 5, padding: same}
