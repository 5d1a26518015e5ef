# ResNet-34, with torchvision's parameter names.
_target_: resnet
depth: 34
