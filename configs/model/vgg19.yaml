# VGG-19, with torchvision's parameter names.
_target_: vgg
depth: 19
