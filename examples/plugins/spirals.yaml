# Tells two spirals apart, with a data set, a layer, an op, a loss and a callback from plugins.
plugins: [spirals.c, swiglu.c, snake.c, poly_loss.c, good_enough.c]
dataset: spirals
model:
  sequential:
    layers:
      - linear: {out_features: 32}
      - snake: {frequency: 2}
      - swiglu_block: {hidden_features: 32, noise: 0.1}
      - linear
loss: {poly: {epsilon: 1}}
callbacks:
  good_enough: {threshold: 0.99}
lr: 0.01
num_epochs: 40
