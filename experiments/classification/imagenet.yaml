# ResNet-50 on ImageNet, by the classic recipe with a cosine schedule: add dataset.path=FOLDER.
# size=tiny is a quick trial.
defaults:
  - /dataset: imagenet
  - /optimizer: sgd
  - /scheduler: cosine_annealing
  - _self_

size: full
sizes:
  full: {depth: 50, image_size: 224, batch_size: 256, epochs: 90, warmup_steps: 5000}
  tiny: {depth: 18, image_size: 64, batch_size: 32, epochs: 1, warmup_steps: 0}

task: classification
dataset:
  image_size: ${sizes.${size}.image_size}
  transforms: [random_resized_crop, random_horizontal_flip]
model:
  resnet: {depth: "${sizes.${size}.depth}", zero_init_residual: true}
loss:
  cross_entropy: {label_smoothing: 0.1}
optimizer: {momentum: 0.9, weight_decay: 0.0001}
scheduler: {warmup_steps: "${sizes.${size}.warmup_steps}"}

lr: ${eval:'0.1 * ${batch_size} / 256'}
batch_size: ${sizes.${size}.batch_size}
num_epochs: ${sizes.${size}.epochs}
