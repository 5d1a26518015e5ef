# @package loggers
# Sends the run to Weights & Biases, with the key in WANDB_API_KEY or ~/.netrc.
wandb: {}
