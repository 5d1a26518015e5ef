# The samples that `kiln data serve` serves.
_target_: remote
address: tcp://127.0.0.1:5560
