# The same as the default, in the W&B project that WANDB_ENTITY and WANDB_PROJECT name.
destination: wandb://${oc.env:WANDB_ENTITY}/${oc.env:WANDB_PROJECT,kiln}
keep: 2
final_wait_sec: 600
