"""From a photo or scan of writing to characters as MNIST holds them. Start at `reading.py`.

These modules need SciPy, so the rest of the code imports them only where it meets handwriting.
"""
