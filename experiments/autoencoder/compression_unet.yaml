# A learned image codec that spends its bits at three scales.
# Add dataset.path=FOLDER, of DIV2K or any photos. size=tiny takes minutes.
defaults:
  - /dataset: div2k
  - /optimizer: adam
  - /scheduler: one_cycle
  - /callback: samples
  - _self_

size: full
sizes:
  full: {channels: [96, 128, 192], image_size: 256, epochs: 1000}
  tiny: {channels: [32, 48, 64], image_size: 64, epochs: 60}

# A larger weight gives fewer bits per pixel, which are logged as val/loss/rate, and a lower PSNR.
rate_weight: 0.05

task: autoencoder
dataset:
  image_size: ${sizes.${size}.image_size}
  transforms: [random_crop, random_horizontal_flip]
  cache: true
model:
  unet:
    channels: ${sizes.${size}.channels}
    patch_size: 4
    norm: none
    bottleneck:
      sequential:
        layers:
          - conv2d: {out_channels: 16, kernel_size: 1}
          - entropy_bottleneck: {rate_weight: "${rate_weight}"}
metrics: [psnr, ssim]
callbacks:
  samples: {count: 8, every_epochs: 20}

lr: 0.002
# The entropy model has few parameters, and far to go.
optimizer_groups:
  entropy: {params: "*.bottleneck.1", lr_scale: 10}
clip_grad_norm: 1
batch_size: 8
num_epochs: ${sizes.${size}.epochs}
validation_interval: 10
