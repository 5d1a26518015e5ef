# Byte-level BPE, learned from the data.
_target_: bpe
