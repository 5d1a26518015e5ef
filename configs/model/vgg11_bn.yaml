# VGG-11 with batch norm, with torchvision's parameter names.
_target_: vgg
depth: 11
batch_norm: true
