# CIFAR-10: 60,000 colour pictures in 10 classes, 32 x 32.
_target_: cifar10
