# pix2pix: paints a street scene in the colours of its classes.
# Add dataset.path=FOLDER, of Cityscapes or your own images/ and masks/. size=tiny takes minutes.
defaults:
  - /dataset: cityscapes
  - /optimizer: adam
  - /scheduler: linear
  - /callback: samples
  - _self_

size: full
sizes:
  full: {image_size: [256, 512], channels: [64, 128, 256, 256, 512], critic: 64, epochs: 100}
  tiny: {image_size: [48, 64], channels: [16, 32, 64], critic: 16, epochs: 10}

task:
  gan:
    objective: least_squares
    discriminator:
      patchgan: {channels: "${sizes.${size}.critic}"}
dataset:
  target_type: colors
  image_size: ${sizes.${size}.image_size}
  transforms: [resize, random_horizontal_flip]
# No tanh: the classes' colours lie at its ends, where it has no gradient.
model:
  unet: {channels: "${sizes.${size}.channels}"}
loss:
  container:
    components:
      pixel: {loss: l1, weight: 100}
optimizer:
  betas: [0.5, 0.999]
scheduler: {start_factor: 1, end_factor: 0}
metrics: [psnr]
callbacks:
  samples: {count: 8}

lr: 0.001
batch_size: 4
num_epochs: ${sizes.${size}.epochs}
