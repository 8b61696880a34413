"""From a Dataset and models/ to each seed's TrainOutput. The only importer of TensorFlow.

Call `startup.load_tensorflow` before importing a module here that imports TensorFlow.
"""
