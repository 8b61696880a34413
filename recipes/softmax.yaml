# Softmax regression, as in TensorFlow's classic tutorial for beginners.
model:
  name: softmax
train:
  optimizer: sgd
  learning_rate: 0.5
  schedule: constant
  momentum: 0.0
  weight_decay: 0.0
  label_smoothing: 0.0
  batch_size: 100
  steps: 1000
  epochs: null
  patience: null
  augment: none
  seed: 0
  seeds: 5
  threads: 1
