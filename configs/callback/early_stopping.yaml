# @package callbacks
# Ends the run when val/loss has not improved for three validations.
early_stopping: {}
