# @package callbacks
# Finds the confusions and worst samples of a finished run, for its report.
mistakes: {}
