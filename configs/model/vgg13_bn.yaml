# VGG-13 with batch norm, with torchvision's parameter names.
_target_: vgg
depth: 13
batch_norm: true
