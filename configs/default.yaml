# Every setting at its default. This lies beneath each experiment; `kiln help settings` explains it.
task: classification
model: null
dataset: null
tokenizer: null
chat_format: null # that of the tokenizer
loss: null # the task's usual one
loss_weighting: null
optimizer: null # adamw
scheduler: null # constant
metrics: {} # beside the task's own
postprocessors: {}
callbacks:
  checkpoint: {}
  mistakes: {}
loggers:
  tensorboard: {}
  report: {}
plugins: []

mode: task
nodes: {}
phases: {}

lr: null # PyTorch's default for the optimizer
clip_grad_norm: null
freeze: []
thaw: {}
lora:
  target_modules: [] # off
  modules_to_save: []
  r: 8
  lora_alpha: 8
  lora_dropout: 0
optimizer_groups: {}
ema_decay: null
use_ema: true

batch_size: 64
micro_batch_size: auto
memory_limit: auto
recompute: auto
num_epochs: 10
max_steps: null
max_wall_time_sec: null

seed: 0
shuffle: true
drop_last: false
num_workers: auto
device: auto
dtype: auto
float32_layers: []
loss_scaler: # for float16
  init_scale: 65536
  growth_factor: 2
  backoff_factor: 0.5
  growth_interval: 2000
tf32: false
deterministic: true
threads: auto
winograd: true
distributed: auto
ranks:
  sync_batch_norm: false
  balance: false
  average_every_steps: null
  timeout_sec: 1800

log_interval: 50
validation_interval: auto
validation_interval_steps: null
experiment_name: null
results_dir: results
run_dir: null
load_checkpoint_path: null
load_parts: {}
resume_training: false
strict: true
generation:
  max_new_tokens: 256
  temperature: 1
  top_k: null
  top_p: 1
  stop: []
  use_cache: true
export:
  opset_version: 17
  dynamic_axes: auto
  preprocess: false
  postprocess: false
  past: false
  fold_batch_norm: false
  weights_dtype: float32
  external_data: false
  metadata: true
  verify: true
  tolerance: 0.001
  verify_batch_sizes: []
  inputs: []
  outputs: []
  modules: []
profiler:
  skip_first: 0
  wait: 1
  warmup: 2
  active: null # off
  repeat: 1
  tables: [layers, kernels]
  row_limit: 20
  trace: true
remote_backup:
  destination: null # off
  keep: 2
  final_wait_sec: 600
sweep:
  mode: grid
  trials: null
  seed: 0
