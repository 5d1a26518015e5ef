# A tenth of the rate whenever val/loss has stopped improving.
_target_: reduce_on_plateau
