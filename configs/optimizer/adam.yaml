# Adam.
_target_: adam
