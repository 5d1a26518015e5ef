# One learning rate throughout.
_target_: constant
