# Fine-tunes an ImageNet ResNet-18 on your own photos: add dataset.path=FOLDER.
defaults:
  - /dataset: image_folder
  - /model: resnet18
  - /optimizer: adamw
  - /scheduler: cosine_annealing
  - _self_

task: classification
load_checkpoint_path: hf://timm/resnet18.a1_in1k
dataset:
  transforms: basic

# The head is new, and learns faster than the rest.
lr: 0.0002
optimizer_groups:
  head: {params: fc, lr_scale: 25}
batch_size: 32
num_epochs: 5
log_interval: 10
