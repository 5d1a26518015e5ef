# A constant rate that falls to zero over the last fifth of the run.
_target_: warmup_stable_decay
