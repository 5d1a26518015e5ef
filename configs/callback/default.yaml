# @package callbacks
# Those that every run has: checkpoint and mistakes.
checkpoint: {}
mistakes: {}
