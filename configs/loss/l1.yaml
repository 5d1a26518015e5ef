# Mean absolute error.
_target_: l1
