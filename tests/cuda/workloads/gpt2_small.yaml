# GPT-2 small's sizes, with a padded vocabulary and a head of its own.
task: language_model
synthetic: {shape: [1024], classes: 50304}
batch_size: 8
lr: 0.0003
model:
  sequential:
    layers:
      - embedding: {num_embeddings: 50304, embedding_dim: 768}
      - position_embedding: {max_length: 1024}
      - repeat:
          times: 12
          layers:
            - residual:
                layers:
                  - layer_norm
                  - self_attention: {num_heads: 12, causal: true}
            - residual:
                layers:
                  - layer_norm
                  - linear: {out_features: 3072}
                  - gelu: {approximate: tanh}
                  - linear: {out_features: 768}
      - layer_norm
      - linear: {out_features: 50304, bias: false}
