# An autoencoder as two files, the first of which holds any bottleneck.
modules:
  - name: encoder
    input_layer: model.encoder
    before_layer: model.decoder
    outputs: [{name: latents}]
  - name: decoder
    input_layer: model.decoder
    inputs: [{name: latents}]
