# Softmax regression on a pretrained network's features, for a few hundred photos.
data:
  size: 224
model:
  name: transfer
train:
  optimizer: adamw
  learning_rate: 0.02
  schedule: cosine
  momentum: 0.0
  weight_decay: 0.5
  label_smoothing: 0.0
  batch_size: 100
  steps: 500
  epochs: null
  patience: null
  augment: none
  seed: 0
  seeds: 5
  threads: 1
