# A tenth of the rate after each of the epochs in scheduler.milestones.
_target_: multi_step
milestones: ???
