# VGG-16 with batch norm, with torchvision's parameter names.
_target_: vgg
depth: 16
batch_norm: true
