# @package loggers
# An event file for TensorBoard, and report.html.
tensorboard: {}
report: {}
