# A trace of three steps, for Perfetto.
skip_first: 0
wait: 1
warmup: 2
active: 3
repeat: 1
tables: []
row_limit: 20
trace: true
