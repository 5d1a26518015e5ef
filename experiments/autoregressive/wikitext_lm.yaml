# A small Llama on WikiText-103, with a vocabulary learned from it.
# size=tiny is a quick trial.
defaults:
  - /dataset: wikitext
  - /tokenizer: bpe
  - /optimizer: muon
  - /scheduler: warmup_stable_decay
  - /callback: sample_text
  - _self_

size: full
sizes:
  full: {edition: wikitext-103, vocab: 16384, length: 512, layers: 8, width: 512, batch: 64, steps: 8000}
  tiny: {edition: wikitext-2, vocab: 2048, length: 128, layers: 3, width: 128, batch: 16, steps: 600}

task: language_model
dataset:
  edition: ${sizes.${size}.edition}
  max_length: ${sizes.${size}.length}
tokenizer:
  vocab_size: ${sizes.${size}.vocab}
model:
  llama:
    num_hidden_layers: ${sizes.${size}.layers}
    hidden_size: ${sizes.${size}.width}
    num_attention_heads: ${eval:'${.hidden_size} // 64'}
    tie_word_embeddings: true
optimizer: {adjust_lr_fn: match_rms_adamw}
scheduler: {warmup_steps: 50, decay_fraction: 0.4}
metrics: [bits_per_byte]
generation: {temperature: 0.8, max_new_tokens: 64}

lr: 0.004
clip_grad_norm: 1
batch_size: ${sizes.${size}.batch}
drop_last: true
max_steps: ${sizes.${size}.steps}
validation_interval_steps: ${eval:'${max_steps} // 4 + 1'}
