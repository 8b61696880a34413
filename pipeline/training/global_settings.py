"""The settings of Keras and TensorFlow that a model file can change for the whole process.

`watch` and `sweep` run many model files in one process, so each starts from the same settings.
"""

from typing import Any

import keras
import tensorflow as tf


def _set_graph_options(options: dict[str, Any]) -> None:
    """TensorFlow merges new options into the old ones, and None removes an option."""
    old_options = tf.config.optimizer.get_experimental_options()
    tf.config.optimizer.set_experimental_options(dict.fromkeys(old_options) | options)


GETTERS_AND_SETTERS = (
    (keras.config.floatx, keras.config.set_floatx),
    (keras.config.epsilon, keras.config.set_epsilon),
    (keras.config.image_data_format, keras.config.set_image_data_format),
    (tf.config.functions_run_eagerly, tf.config.run_functions_eagerly),
    (tf.config.optimizer.get_jit, tf.config.optimizer.set_jit),
    (tf.config.optimizer.get_experimental_options, _set_graph_options),
    (
        tf.config.experimental.tensor_float_32_execution_enabled,
        tf.config.experimental.enable_tensor_float_32_execution,
    ),
)
# No model file has run yet, so these are the defaults, or what the user's keras.json sets.
STARTING_VALUES = [get() for get, _ in GETTERS_AND_SETTERS]


def restore() -> None:
    """Undo a model file's changes. `keras.backend.clear_session` resets the dtype policy."""
    for (get, set_to), value in zip(GETTERS_AND_SETTERS, STARTING_VALUES, strict=True):
        if get() != value:
            set_to(value)


def describe() -> str:
    return str([keras.config.dtype_policy().name, *(get() for get, _ in GETTERS_AND_SETTERS)])
