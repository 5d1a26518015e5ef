# A Gaussian for each target, which gives prediction intervals.
_target_: gaussian_nll
