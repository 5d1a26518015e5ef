# Fashion-MNIST: 70,000 grey pictures of clothes, 28 x 28, in ten classes.
_target_: fashion_mnist
