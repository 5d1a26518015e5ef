# Cross-entropy of logits against class labels.
_target_: cross_entropy
