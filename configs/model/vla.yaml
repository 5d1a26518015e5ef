# A small vision-language-action policy: a camera and an instruction in, chunks of actions out.
_target_: diffusion_policy
encoder: {_target_: vla_encoder, channels: [24], strides: [2]}
horizon: 4
denoising_steps: 5
width: 128
