# Every instruction of a step, in the order that they run.
skip_first: 0
wait: 1
warmup: 2
active: 10
repeat: 1
tables: [instructions]
row_limit: null
trace: false
