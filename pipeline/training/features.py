"""A model file's `features`: a frozen model that runs once on each example, before training."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pipeline import files, parallel
from pipeline.cache import Cache
from pipeline.data.dataset import SPLITS, Dataset, DatasetInfo
from pipeline.errors import Problem
from pipeline.files import Array
from pipeline.training import device, graphs, loop, network, resources, threads

PIXELS_PER_CALL = 500_000  # the work can stop only between calls into TensorFlow
TRAINING_CODE = files.tree_digest(Path(__file__).parent)


class Features:
    def __init__(self, make: Callable[..., Any], info: DatasetInfo, model_file: str) -> None:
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
        network.avoid_cudnn_rnn(self.model)
        config = network.stock_config(self.model)
        layers = config or graphs.digest(network.trace_forward(self.model, info.shape))
        self.digest = network.digest(self.model, f"{layers} {info.shape}")

    def _output_shape(self) -> tuple[int, ...]:
        if isinstance(self.model, keras.Function) and self.model.inputs:
            output = self.model.output  # a functional model knows this without running
        else:
            output = self.model(tf.zeros((1, *self._info.shape)), training=False)
        if not hasattr(output, "shape") or None in tuple(output.shape)[1:]:
            raise Problem(
                f"In {self._file}, `features` should give one tensor of a fixed shape. "
                "Start it with keras.Input(shape)."
            )
        return tuple(output.shape[1:])

    def compute(self, dataset: Dataset, place: str, cache: Cache) -> dict[str, Array]:
        """Return float32 (examples, values) for each split, from the cache where possible."""
        images = [row for split in SPLITS for row in dataset.images[split]]
        width = math.prod(self.shape)
        if 2 * 4 * width * len(images) > resources.free_memory():
            raise Problem(
                f"The features of {self._file} have {width:,} values for each of {len(images):,} "
                "examples, which do not fit in memory. End `features` with a pooling layer."
            )
        prefix = self._cache_prefix(place)
        keys = [prefix + files.sha256(row.tobytes()) for row in images]

        features = np.empty((len(images), width), np.float32)
        missing = []
        for row, key in enumerate(keys):
            if value := cache.get(key):
                features[row] = np.frombuffer(value, np.float32)
            else:
                missing.append(row)

        if missing:
            run = self._trace(place)
            count = 1 if place == device.GPU else parallel.cores()
            size = max(1, PIXELS_PER_CALL // self._info.row_length)
            calls = [missing[start : start + size] for start in range(0, len(missing), size)]
            with threads.opened(count, "features", len(missing), " pictures") as (pool, advance):

                def compute_rows(rows: list[int]) -> None:
                    advance(0)
                    with tf.device(place):
                        features[rows] = run(tf.constant(np.stack([images[n] for n in rows])))
                    cache.put({keys[row]: features[row].tobytes() for row in rows})
                    advance(len(rows))

                list(pool.map(compute_rows, calls))

        ends = np.cumsum([len(dataset.images[split]) for split in SPLITS])
        return dict(zip(SPLITS, np.split(features, ends[:-1]), strict=True))

    def _cache_prefix(self, place: str) -> str:
        """Return a digest of everything, except the picture, that decides a picture's features."""
        inputs = {
            "model": self.digest,
            "code": TRAINING_CODE,
            "threads": str(tf.config.threading.get_intra_op_parallelism_threads()),
        }
        return files.combine(inputs | device.environment(place))

    def _trace(self, place: str) -> Any:
        def of_one(image: Any) -> Any:
            return tf.cast(tf.reshape(self.model(image[None], training=False), [-1]), tf.float32)

        def of_each(rows: Any) -> Any:
            """A picture's features must not depend on its batch, so each runs alone."""
            images = loop.to_images(rows, self._info)
            width = math.prod(self.shape)
            return graphs.repeat(lambda row: of_one(images[row]), tf.shape(rows)[0], (width,))

        with tf.device(place):
            run = graphs.trace(of_each, tf.TensorSpec([None, self._info.row_length], tf.uint8))
        graphs.check_can_be_saved(run, self._file)
        return run
