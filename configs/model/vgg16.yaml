# VGG-16, with torchvision's parameter names.
_target_: vgg
depth: 16
