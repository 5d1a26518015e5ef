# Your own arrays `input` and `target`, in .npz or .safetensors files.
_target_: arrays
train: ???
