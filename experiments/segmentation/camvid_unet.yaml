# A U-Net for street scenes, or for your own images/ and masks/: add dataset.path=FOLDER.
# size=tiny is a quick trial.
defaults:
  - /dataset: camvid
  - /optimizer: adamw
  - /scheduler: one_cycle
  - /callback: samples
  - _self_

size: full
sizes:
  full: {channels: [16, 32, 64, 128], epochs: 20}
  tiny: {channels: [8, 16], epochs: 1}

task: segmentation
dataset:
  image_size: [96, 128]
  cache: true
  transforms: [resize, random_horizontal_flip]
model:
  unet: {channels: "${sizes.${size}.channels}", norm: batch}
callbacks:
  samples: {count: 8, every_epochs: 5}

lr: 0.003
batch_size: 8
num_epochs: ${sizes.${size}.epochs}
