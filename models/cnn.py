"""A small convolutional network. Pooling comes before batch norm, which makes that cheaper."""

import keras
from keras import layers


def build(shape: tuple[int, ...], classes: int) -> keras.Model:
    """Build the model. `shape` is (height, width, channels), and pixels run from 0 to 1."""
    is_tiny = min(shape[:2]) < 20
    padding = "same" if is_tiny else "valid"  # A tiny image cannot afford to lose its border.

    def block(filters: int) -> list[keras.Layer]:
        return [
            layers.Conv2D(filters, 5, padding=padding, use_bias=False),
            layers.MaxPooling2D(padding="same"),
            layers.BatchNormalization(momentum=0.9),
            layers.ReLU(),
        ]

    return keras.Sequential(
        [
            keras.Input(shape),
            *block(16),
            *block(32),
            layers.Flatten(),
            layers.Dense(256, use_bias=False),
            layers.BatchNormalization(momentum=0.9),
            layers.ReLU(),
            layers.Dense(classes, activation="softmax"),
        ]
    )
