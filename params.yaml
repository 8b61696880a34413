data:
  source: datasets/mnist.yaml   # a manifest, or the path of your own data
  holdout: 0.1                  # share drawn for each split that the source lacks
  size: auto                    # auto, a side, or HxW
  colour: auto                  # auto, true or false
  prepare: auto                 # auto, handwriting or resize
  label: null                   # a table's label column, where it cannot be told
model:
  name: softmax                 # models/softmax.py. Any other key here goes to its build()
train:
  optimizer: sgd                # sgd, adam or adamw
  learning_rate: 0.5
  schedule: constant            # constant, or cosine (warm-up, then decay)
  momentum: 0.0                 # sgd only
  weight_decay: 0.0             # adamw only
  label_smoothing: 0.0
  class_weight: none            # none, or balanced: a rare class counts as much as any
  batch_size: 100
  steps: 1000
  epochs: null                  # if set, it replaces steps
  patience: null                # stop after this many checks with no better validation loss
  augment: none                 # none, digits or photos
  seed: 0                       # the logged model's seed
  seeds: 5                      # seed, seed + 1, ...: these measure the noise
  device: auto                  # auto, cpu or gpu
  threads: 1                    # per seed. It changes the last bits of a result
review:
  metric: accuracy              # accuracy or balanced_accuracy
tracking:
  experiment: mnist
  uri: null                     # null: mlflow.db in the project folder
