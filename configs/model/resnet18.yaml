# ResNet-18, with torchvision's parameter names.
_target_: resnet
depth: 18
