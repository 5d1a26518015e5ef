# MNIST: 70,000 handwritten digits, 28 x 28.
_target_: mnist
