# A straight line over the run; set scheduler.start_factor and scheduler.end_factor.
_target_: linear
