# Adam with decoupled weight decay.
_target_: adamw
