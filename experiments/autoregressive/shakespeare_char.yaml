# A small GPT on the characters of Shakespeare's plays, at the size of nanoGPT's recipe for CPUs.
# optimizer=muon lr=0.01 gets further in as many steps.
defaults:
  - /dataset: tiny_shakespeare
  - /tokenizer: characters
  - /optimizer: adamw
  - /scheduler: warmup_stable_decay
  - /callback: sample_text
  - _self_

task: language_model
dataset:
  max_length: 64
  val_fraction: 0.1
model:
  gpt2: {n_layer: 4, n_head: 4, n_embd: 128, resid_pdrop: 0, embd_pdrop: 0}
scheduler: {warmup_steps: 100, decay_fraction: 0.5}
metrics: [bits_per_byte]
generation: {temperature: 0.8, max_new_tokens: 200}

lr: 0.003
clip_grad_norm: 1
batch_size: 12
drop_last: true
max_steps: 2000
validation_interval_steps: 500
