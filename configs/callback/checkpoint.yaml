# @package callbacks
# Saves every ten minutes, on each new best and at the end.
checkpoint: {}
