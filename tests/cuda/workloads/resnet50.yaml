task: classification
synthetic: {shape: [3, 224, 224], classes: 1000}
batch_size: 128
lr: 0.001
model:
  resnet: {depth: 50, num_classes: 1000}
