# Every kernel with its shapes, the slowest first.
skip_first: 0
wait: 1
warmup: 2
active: 10
repeat: 1
tables: [kernels]
row_limit: null
trace: false
