# 1.1 MB of Shakespeare's plays.
_target_: tiny_shakespeare
