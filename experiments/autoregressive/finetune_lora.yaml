# Teaches a published model your own conversations through LoRA: add dataset.path=FILE.
# size=tiny is a quick trial. For a model that has no chat template, add chat_format=plain; for
# GPT-2 also lora.target_modules=[c_attn,c_fc,c_proj].
defaults:
  - /dataset: chat
  - /optimizer: adamw
  - /scheduler: cosine_annealing
  - _self_

size: full
sizes:
  full: {length: 1024, batch: 4, steps: null, overlong: error}
  tiny: {length: 256, batch: 2, steps: 30, overlong: truncate}

task: language_model
load_checkpoint_path: hf://HuggingFaceTB/SmolLM2-135M-Instruct
dataset:
  max_length: ${sizes.${size}.length}
  overlong: ${sizes.${size}.overlong}
lora:
  target_modules: ["*_proj"]
  r: 16
  lora_alpha: 32
optimizer: {weight_decay: 0}
scheduler: {warmup_steps: 5}
generation: {temperature: 0.7, top_p: 0.9}

lr: 0.0005
clip_grad_norm: 1
batch_size: ${sizes.${size}.batch}
num_epochs: 2
max_steps: ${sizes.${size}.steps}
log_interval: 5
