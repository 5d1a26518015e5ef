# Every layer, forward and backward.
skip_first: 0
wait: 1
warmup: 2
active: 10
repeat: 1
tables: [layers]
row_limit: null
trace: false
