# A token for each byte.
_target_: bytes
