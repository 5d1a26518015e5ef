# ResNet-50, with torchvision's parameter names.
_target_: resnet
depth: 50
