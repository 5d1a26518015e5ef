# Teaches the newest run of nanochat/pretrain to chat, on SmolTalk.
# size=tiny follows the tiny pretraining, on any conversations: add dataset.path=FILE.
defaults:
  - /dataset: smoltalk
  - /optimizer: muon
  - /scheduler: warmup_stable_decay
  - /callback: sample_text
  - _self_

size: full
sizes:
  full: {length: 2048, batch: 32, epochs: 1}
  tiny: {length: 256, batch: 8, epochs: 3}

task: language_model
load_checkpoint_path: nanochat/pretrain
chat_format: nanochat
dataset:
  max_length: ${sizes.${size}.length}
  overlong: truncate
optimizer:
  weight_decay: 0
  rest: {adamw: {lr: 0.002, betas: [0.8, 0.95], eps: 1.0e-10, weight_decay: 0}}
optimizer_groups:
  embedding: {params: model.embed_tokens, lr_scale: 50}
scheduler: {decay_fraction: 1}
callbacks:
  sample_text: {chat: true, prompts: ["What is 2 + 3?"]}
generation: {temperature: 0.6, top_k: 50}

lr: 0.01
clip_grad_norm: 1
batch_size: ${sizes.${size}.batch}
num_epochs: ${sizes.${size}.epochs}
