# Up to the learning rate, then far down, over the run.
_target_: one_cycle
