# ResNet-101, with torchvision's parameter names.
_target_: resnet
depth: 101
