# From raw inputs to the task's answers: a classifier also gives `class` and `prob`.
preprocess: true
postprocess: true
