# The median and the ends of a 90% interval, with no assumed distribution.
_target_: quantile
