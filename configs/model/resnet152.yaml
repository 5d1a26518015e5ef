# ResNet-152, with torchvision's parameter names.
_target_: resnet
depth: 152
