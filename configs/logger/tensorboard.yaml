# @package loggers
# An event file in the run's folder: tensorboard --logdir results
tensorboard: {}
