# ViT-B/16, with torchvision's parameter names.
_target_: vit
patch_size: 16
num_layers: 12
num_heads: 12
hidden_dim: 768
