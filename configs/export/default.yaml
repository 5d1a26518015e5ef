# The model alone: it takes float32 inputs that are already normalised.
preprocess: false
