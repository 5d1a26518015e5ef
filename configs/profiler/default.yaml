# Ten steps after a short warm-up: the slowest layers and kernels, and a trace.
skip_first: 0
wait: 1
warmup: 2
active: 10
repeat: 1
tables: [layers, kernels]
row_limit: 20
trace: true
