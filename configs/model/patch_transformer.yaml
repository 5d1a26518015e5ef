# A small transformer over patches of each column's past.
_target_: patch_transformer
num_layers: 2
num_heads: 4
hidden_dim: 32
dropout: 0.1
