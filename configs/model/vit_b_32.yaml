# ViT-B/32, with torchvision's parameter names.
_target_: vit
patch_size: 32
num_layers: 12
num_heads: 12
hidden_dim: 768
