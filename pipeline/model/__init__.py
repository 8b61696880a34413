"""Networks and the training loop: the only importer of TensorFlow."""
