# @package callbacks
# Logs text from a language model at each validation, and writes it to the run's samples/.
sample_text: {}
