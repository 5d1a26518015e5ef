# A transformer with five heads of seven numbers, and a table with a padding row.
task: language_model
synthetic: {shape: [37], classes: 101}
batch_size: 7
lr: 0.0003
model:
  sequential:
    layers:
      - embedding: {num_embeddings: 101, embedding_dim: 35, padding_idx: 0}
      - position_embedding: {max_length: 41}
      - dropout: {p: 0}
      - repeat:
          times: 3
          layers:
            - residual:
                layers: [layer_norm, self_attention: {num_heads: 5, causal: true}]
            - residual:
                layers:
                  - layer_norm: {bias: false}
                  - linear: {out_features: 83}
                  - gelu: {approximate: tanh}
                  - linear: {out_features: 35}
      - self_attention: {num_heads: 7}
      - linear: {out_features: 101}
