"""Train a model on a Dataset, one seed at a time. Only this package imports TensorFlow.

Call `startup.load_tensorflow` before you import a module that imports TensorFlow.
"""
