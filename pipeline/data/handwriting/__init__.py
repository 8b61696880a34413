"""Turn a photo or scan of writing into MNIST-style characters. Start at `reading.py`.

These modules need SciPy, so other code imports them only when it finds handwriting.
"""
