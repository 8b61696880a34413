"""Softmax regression: y = softmax(xW + b), from zeros. On MNIST, `Dense(10, softmax)`."""

import keras


def build(shape: tuple[int, ...], classes: int) -> keras.Model:
    """Build the model. `shape` is (height, width, channels), and pixels run from 0 to 1."""
    return keras.Sequential(
        [
            keras.Input(shape),
            keras.layers.Flatten(),
            keras.layers.Dense(classes, activation="softmax", kernel_initializer="zeros"),
        ]
    )
