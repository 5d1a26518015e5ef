# Binary cross-entropy of logits against yes-or-no targets.
_target_: bce_with_logits
