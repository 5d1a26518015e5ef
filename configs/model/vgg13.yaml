# VGG-13, with torchvision's parameter names.
_target_: vgg
depth: 13
