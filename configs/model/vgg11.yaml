# VGG-11, with torchvision's parameter names.
_target_: vgg
depth: 11
