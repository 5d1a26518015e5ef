# A tenth of the rate every scheduler.step_size epochs.
_target_: step
step_size: ???
