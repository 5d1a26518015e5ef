# A transformer with five heads of 43 numbers.
task: language_model
synthetic: {shape: [149], classes: 1999}
batch_size: 13
lr: 0.0003
model:
  sequential:
    layers:
      - embedding: {num_embeddings: 1999, embedding_dim: 215}
      - position_embedding: {max_length: 149}
      - repeat:
          times: 3
          layers:
            - residual:
                layers:
                  - layer_norm
                  - self_attention: {num_heads: 5, causal: true}
            - residual:
                layers:
                  - layer_norm
                  - linear: {out_features: 851}
                  - gelu
                  - linear: {out_features: 215}
      - layer_norm
      - linear: {out_features: 1999}
