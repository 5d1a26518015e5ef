# VGG-19 with batch norm, with torchvision's parameter names.
_target_: vgg
depth: 19
batch_norm: true
