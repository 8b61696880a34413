# The convolutional network of TensorFlow's classic tutorial for experts.
model:
  name: expert
train:
  optimizer: adam
  learning_rate: 0.0001
  schedule: constant
  momentum: 0.0
  weight_decay: 0.0
  label_smoothing: 0.0
  batch_size: 50
  steps: 20000
  epochs: null
  patience: null
  augment: none
  seed: 0
  seeds: 1
  threads: 4
