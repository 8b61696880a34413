"""Six convolutions that reduce a 28x28 digit to one pixel. This model needs augmentation."""

import keras
from keras import layers


def build(shape: tuple[int, ...], classes: int) -> keras.Model:
    """Build the model. `shape` is (height, width, channels), and pixels run from 0 to 1."""
    shrinking = "valid" if min(shape[:2]) >= 28 else "same"  # A smaller image needs padding.

    def block(filters: int, side: int, padding: str, pool: bool = False) -> list[keras.Layer]:
        """Return one block's layers. Pooling comes before batch norm, which makes that cheaper."""
        return [
            layers.Conv2D(filters, side, padding=padding, use_bias=False),
            *([layers.MaxPooling2D(padding="same")] if pool else []),
            layers.BatchNormalization(momentum=0.9),
            layers.ReLU(),
        ]

    return keras.Sequential(
        [
            keras.Input(shape),
            *block(32, 5, shrinking, pool=True),  # 12x12
            *block(48, 3, "same", pool=True),  # 6x6
            *block(64, 3, "same"),
            *block(96, 3, shrinking),  # 4x4
            *block(128, 3, shrinking),  # 2x2
            *block(128, 2, shrinking),  # 1x1
            layers.GlobalAveragePooling2D(),  # A larger image still has several pixels here.
            layers.Dense(classes, activation="softmax"),
        ]
    )
