# Stochastic gradient descent; optimizer.momentum=0.9 is the usual addition.
_target_: sgd
