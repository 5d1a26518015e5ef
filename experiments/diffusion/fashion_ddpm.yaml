# A diffusion model of Fashion-MNIST.
# task.prediction=flow task.beta_schedule=auto makes it flow matching, and task.condition=class
# lets `kiln generate` take --class and task.guidance.
defaults:
  - /dataset: fashion_mnist
  - /optimizer: adamw
  - /scheduler: cosine_annealing
  - /callback: samples
  - _self_

task:
  diffusion: {prediction: v, beta_schedule: cosine, sampler: ddpm, sampling_steps: 100}
dataset:
  val_fraction: 0
model:
  unet: {channels: [48, 96], patch_size: 2, attention: [1]}
scheduler:
  warmup_steps: 100

lr: 0.002
clip_grad_norm: 1
ema_decay: 0.995
batch_size: 64
num_epochs: 6
