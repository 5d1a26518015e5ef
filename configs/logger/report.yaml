# @package loggers
# Keeps report.html in the run's folder up to date.
report: {}
