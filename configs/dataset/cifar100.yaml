# CIFAR-100: 60,000 colour pictures in 100 classes, 32 x 32.
_target_: cifar100
