# @package loggers
# Switches every logger off. metrics.jsonl, records.jsonl and samples/ are still written.
tensorboard: null
report: null
wandb: null
