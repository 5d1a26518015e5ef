# Attention over the sites and over time in turn.
_target_: spatiotemporal_transformer
num_layers: 1
num_heads: 2
hidden_dim: 16
