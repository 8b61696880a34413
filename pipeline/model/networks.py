"""The networks. Each public function here is a choice for `model.name`.

It returns the layers that take a row of pixels, scaled to 0..1, and end in a softmax Dense.
"""

from typing import Any

from pipeline.model.runtime import keras

layers = keras.layers
Shape = tuple[int, int]


def softmax(shape: Shape, classes: int) -> list[Any]:
    """Softmax regression: y = softmax(xW + b), from zeros."""
    return [layers.Dense(classes, activation="softmax", kernel_initializer="zeros")]


def expert(shape: Shape, classes: int) -> list[Any]:
    """The convolutional network of TensorFlow's classic tutorial for experts."""

    def start() -> dict[str, Any]:
        return {
            "kernel_initializer": keras.initializers.TruncatedNormal(stddev=0.1),
            "bias_initializer": keras.initializers.Constant(0.1),
        }

    return [
        layers.Reshape((*shape, 1)),
        layers.Conv2D(32, 5, padding="same", activation="relu", **start()),
        layers.MaxPooling2D(padding="same"),
        layers.Conv2D(64, 5, padding="same", activation="relu", **start()),
        layers.MaxPooling2D(padding="same"),
        layers.Flatten(),
        layers.Dense(1024, activation="relu", **start()),
        layers.Dropout(0.5),
        layers.Dense(classes, activation="softmax", **start()),
    ]


def cnn(shape: Shape, classes: int) -> list[Any]:
    """A small network that pools before it normalises, which leaves a quarter of that work."""
    padding = "valid" if min(shape) >= 20 else "same"  # tiny images have no margin to give up

    def block(filters: int, size: int) -> list[Any]:
        return [
            layers.Conv2D(filters, size, padding=padding, use_bias=False),
            layers.MaxPooling2D(padding="same"),
            layers.BatchNormalization(momentum=0.9),
            layers.ReLU(),
        ]

    return [
        layers.Reshape((*shape, 1)),
        *block(16, 5),
        *block(32, 5),
        layers.Flatten(),
        layers.Dense(256, use_bias=False),
        layers.BatchNormalization(momentum=0.9),
        layers.ReLU(),
        layers.Dense(classes, activation="softmax"),
    ]
