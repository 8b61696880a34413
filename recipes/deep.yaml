# The most accurate digit model. It also learns ones with upstrokes and feet.
model:
  name: deep
train:
  optimizer: adamw
  learning_rate: 0.01
  schedule: cosine
  momentum: 0.0
  weight_decay: 0.05
  label_smoothing: 0.1
  batch_size: 96
  steps: 4900
  epochs: null
  patience: null
  augment: digits
  seed: 0
  seeds: 5
  threads: 1
