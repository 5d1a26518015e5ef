# The model with its normalisation: it takes raw inputs, images as uint8 [N, H, W, C].
preprocess: true
