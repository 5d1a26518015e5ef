# A simulator such as ManiSkill or SIMPLER, behind a bridge that runs already: see `kiln help bridge`.
_target_: gymnasium
address: tcp://127.0.0.1:5555
num_envs: 16
timeout_sec: 1800
