_target_: push_blocks
num_envs: 64
