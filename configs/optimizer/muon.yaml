# Muon for the hidden matrices, and AdamW for the rest.
_target_: muon
