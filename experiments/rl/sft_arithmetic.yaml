# Teaches a small GPT to add, from a limited number of worked sums; rl/grpo_arithmetic comes next.
task: language_model
dataset: {arithmetic: {digits: 3, train_count: 1000, max_length: 14, packing: false}}
tokenizer: bytes
chat_format:
  custom: {user: "{content}=", assistant: "{content}{eos}"}
model:
  gpt2: {n_layer: 2, n_head: 4, n_embd: 96, n_positions: 14, resid_pdrop: 0, embd_pdrop: 0}
optimizer: {adamw: {weight_decay: 0.1}}
metrics: [accuracy]
callbacks:
  checkpoint: {monitor: val/accuracy}
scheduler: {cosine_annealing: {warmup_steps: 100}}

lr: 0.002
clip_grad_norm: 1
batch_size: 64
max_steps: 4000
log_interval: 500
validation_interval_steps: 250
