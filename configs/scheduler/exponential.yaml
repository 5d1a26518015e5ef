# The rate times scheduler.gamma over each epoch.
_target_: exponential
gamma: ???
