# Mean squared error.
_target_: mse
