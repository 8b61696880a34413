"""The convolutional network of TensorFlow's classic tutorial for experts."""

import keras
from keras import layers


def build(shape: tuple[int, ...], classes: int) -> keras.Model:
    """Build the model. `shape` is (height, width, channels), and pixels run from 0 to 1."""
    return keras.Sequential(
        [
            keras.Input(shape),
            layers.Conv2D(32, 5, padding="same", activation="relu", **initializers()),
            layers.MaxPooling2D(padding="same"),
            layers.Conv2D(64, 5, padding="same", activation="relu", **initializers()),
            layers.MaxPooling2D(padding="same"),
            layers.Flatten(),
            layers.Dense(1024, activation="relu", **initializers()),
            layers.Dropout(0.5),
            layers.Dense(classes, activation="softmax", **initializers()),
        ]
    )


def initializers() -> dict[str, keras.Initializer]:
    """Return new initializers, because one that is reused draws the same numbers again."""
    return {
        "kernel_initializer": keras.initializers.TruncatedNormal(stddev=0.1),
        "bias_initializer": keras.initializers.Constant(0.1),
    }
