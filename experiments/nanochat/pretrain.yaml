# Pretrains a language model in the manner of nanochat, on FineWeb-Edu; nanochat/sft comes next.
# size=tiny runs in minutes on any text: add dataset.path=FILE.
defaults:
  - /dataset: fineweb_edu
  - /tokenizer: nanochat_bpe
  - /optimizer: muon
  - /scheduler: warmup_stable_decay
  - /callback: sample_text
  - _self_

size: full
sizes:
  # Twenty tokens for each of 561 million parameters.
  full: {shards: 240, vocab: 65536, length: 2048, depth: 20, head: 128, batch: 256, steps: 21400}
  tiny: {shards: 1, vocab: 2048, length: 256, depth: 2, head: 64, batch: 8, steps: 600}

task: language_model
dataset:
  shards: ${sizes.${size}.shards}
  max_length: ${sizes.${size}.length}
tokenizer:
  vocab_size: ${sizes.${size}.vocab}
model:
  nanochat:
    depth: ${sizes.${size}.depth}
    head_dim: ${sizes.${size}.head}
    max_position_embeddings: ${dataset.max_length}
optimizer:
  weight_decay: 0
  rest: {adamw: {lr: 0.004, betas: [0.8, 0.95], eps: 1.0e-10, weight_decay: 0}}
optimizer_groups:
  embedding: {params: model.embed_tokens, lr_scale: 50}
metrics: [bits_per_byte]
generation: {temperature: 0.8, top_k: 50, max_new_tokens: 64}

lr: 0.02
clip_grad_norm: 1
batch_size: ${sizes.${size}.batch}
drop_last: true
max_steps: ${sizes.${size}.steps}
validation_interval_steps: ${eval:'${max_steps} // 4 + 1'}
