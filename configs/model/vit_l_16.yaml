# ViT-L/16, with torchvision's parameter names.
_target_: vit
patch_size: 16
num_layers: 24
num_heads: 16
hidden_dim: 1024
