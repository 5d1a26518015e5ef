# Squared error near zero, absolute error beyond.
_target_: huber
