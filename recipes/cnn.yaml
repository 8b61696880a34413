# A small convolutional network that passes 99.3% in seconds.
model:
  name: cnn
train:
  optimizer: adamw
  learning_rate: 0.02
  schedule: cosine
  momentum: 0.0
  weight_decay: 0.05
  label_smoothing: 0.1
  batch_size: 128
  steps: 860
  epochs: null
  patience: null
  augment: none
  seed: 0
  seeds: 5
  threads: 1
