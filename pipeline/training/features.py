"""A model file's `features`: a frozen model that runs once on each example, before training."""

import math
import threading
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pipeline import files, parallel
from pipeline.cache import Cache
from pipeline.data.dataset import SPLITS, Dataset, DatasetInfo
from pipeline.errors import Problem
from pipeline.files import Array
from pipeline.training import device, export, lanes, loop, network, resources

VALUES_A_CALL = 500_000  # of pixels. The work can stop only between calls into TensorFlow


class Features:
    def __init__(
        self, make: Callable[..., Any], info: DatasetInfo, model_file: str, definition: str
    ) -> None:
        """`definition` stands for the code of `make` and its arguments."""
        self._info = info
        self._file = model_file
        self.model = make(info.shape)
        if not isinstance(self.model, keras.Model):
            raise Problem(
                f"In {model_file}, `features` returned {type(self.model).__name__}. "
                "Return a keras.Model that takes pictures."
            )
        self.shape = self._output_shape()
        self.model.trainable = False

        # Keras's own layers say all that they do, so an edit elsewhere in the file keeps the cache.
        weights = [files.sha256(weight.tobytes()) for weight in self.model.get_weights()]
        self._definition = (
            f"{network.stock_config(self.model) or definition} {info.shape} {weights}"
        )

    def _output_shape(self) -> tuple[int, ...]:
        if isinstance(self.model, keras.Function) and self.model.inputs:
            output = self.model.output  # known without running it
        else:
            output = self.model(tf.zeros((1, *self._info.shape)), training=False)
        if not hasattr(output, "shape") or None in tuple(output.shape)[1:]:
            raise Problem(
                f"In {self._file}, `features` should give one tensor of a fixed shape. "
                "Start it with keras.Input(shape)."
            )
        return tuple(output.shape[1:])

    def of(
        self, dataset: Dataset, place: str, machine: str, kept: Cache, cancelled: threading.Event
    ) -> dict[str, Array]:
        """float32 (examples, values) by split. `machine` is all else that can change a bit."""
        images = [row for split in SPLITS for row in dataset.images[split]]
        width = math.prod(self.shape)
        if 2 * 4 * width * len(images) > resources.free_memory():
            raise Problem(
                f"The features of {self._file} have {width:,} values for each of {len(images):,} "
                "examples, which do not fit in memory. End `features` with a pooling layer."
            )
        threads = tf.config.threading.get_intra_op_parallelism_threads()
        prefix = files.sha256(f"{self._definition} {machine} {threads}".encode())
        keys = [prefix + files.sha256(row.tobytes()) for row in images]

        features = np.empty((len(images), width), np.float32)
        waiting = []
        for row, key in enumerate(keys):
            if value := kept.get(key):
                features[row] = np.frombuffer(value, np.float32)
            else:
                waiting.append(row)

        if waiting:
            run = self._trace(place)
            count = 1 if place == device.GPU else parallel.cores()
            rows_a_call = max(1, VALUES_A_CALL // self._info.row_length)
            calls = [waiting[n : n + rows_a_call] for n in range(0, len(waiting), rows_a_call)]
            with lanes.opened(count, "features", len(waiting), " pictures", cancelled) as opened:
                pool, on_progress = opened

                def compute(rows: list[int]) -> None:
                    on_progress(0)
                    with tf.device(place):
                        features[rows] = run(tf.constant(np.stack([images[n] for n in rows])))
                    kept.put({keys[row]: features[row].tobytes() for row in rows})
                    on_progress(len(rows))

                list(pool.map(compute, calls))

        ends = np.cumsum([len(dataset.images[split]) for split in SPLITS])
        return dict(zip(SPLITS, np.split(features, ends[:-1]), strict=True))

    def _trace(self, place: str) -> Any:
        def of_one(image: Any) -> Any:
            return tf.cast(tf.reshape(self.model(image[None], training=False), [-1]), tf.float32)

        def of_each(rows: Any) -> Any:
            """One at a time, so that a picture's last bits cannot follow its company."""
            return tf.map_fn(of_one, loop.to_images(rows, self._info), parallel_iterations=1)

        with tf.device(place):
            run = loop.trace(of_each, tf.TensorSpec([None, self._info.row_length], tf.uint8))
        export.check_can_be_saved(run, self._file)
        if place == device.GPU:
            device.check_runs_on_gpu(run, self._file)
        return run
