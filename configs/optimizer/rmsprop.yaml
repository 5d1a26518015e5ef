# RMSprop.
_target_: rmsprop
