# @package callbacks
# Prints each change in the trend of val/loss; an `action` makes it steer the run.
trend: {}
