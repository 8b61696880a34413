"""Build a model, train its seeds and save it, in this process."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from pipeline import cache
from pipeline.data.dataset import Dataset
from pipeline.errors import Problem
from pipeline.files import Array, Files
from pipeline.params import Recipe
from pipeline.training import (
    device,
    export,
    failures,
    global_settings,
    graphs,
    model_code,
    network,
    resources,
    schedule,
    threads,
)
from pipeline.training.features import Features
from pipeline.training.fitting import Fitting, ModelInputs
from pipeline.training.job import Job, Network
from pipeline.training.loop import Loop, pack, to_tensor
from pipeline.training.model_code import ModelCode
from pipeline.training.output import TrainOutput
from pipeline.training.resources import ModelSize

MAX_START_BYTES = 10**8


class Trainer:
    """Trains models on one data set and one device, and reuses its traces where it can.

    Seeds train in rounds. Each seed of a round has a slot, with its own thread and Loop.
    """

    def __init__(self, dataset: Dataset, place: str) -> None:
        self.dataset = dataset
        self._place = place
        self._digest = ""  # of the network that was inspected last
        self._features: Features | None = None  # of that network
        # Each of these comes with a key that says what it was made for.
        self._rows: tuple[object, ModelInputs] | None = None
        self._loops: dict[int, tuple[object, Loop]] = {}  # by slot
        # A build makes TensorFlow optimise every graph again, which takes as long as a small
        # training. So each seed's config and starting weights are kept for the next recipe.
        self._starts: dict[int, tuple[str | None, Array]] = {}
        self._starts_key: object = None

    def inspect(self, recipe: Recipe, models: Files) -> Network:
        """Build the model, refuse it if it cannot be trained, and describe it.

        The digest covers what the model's files do not show: the weights and constants that it
        loads from anywhere, its `features`, and Keras's global settings.
        """
        self._digest = ""
        with model_code.importable(models) as code, self._building(code, recipe):
            network.start_afresh(seed=0)  # all the seeds share the features
            make = code.import_functions(recipe.model).features
            self._features = Features(make, self.dataset.info, recipe.model.file) if make else None

            model = self._build(code, recipe, seed=0)
            predict = network.trace_forward(model, self._input_shape)
            graphs.check_can_be_saved(predict, recipe.model.file)
            # A custom model's whole step shows its regularisers, constraints and gradients.
            config = network.stock_config(model)
            step = predict if config else self._trace(model, Recipe(model=recipe.model)).run_steps
            features = self._features.digest if self._features else ""
            layers = [features, config, graphs.digest(predict), graphs.digest(step)]
            self._digest = network.digest(model, str(layers))
        return Network(
            digest=self._digest,
            size=ModelSize.of(predict.graph),
            environment=device.environment(self._place),
            is_on_gpu=self._place == device.GPU,
            calls_python=graphs.find_python_op(step) is not None,
        )

    def train_seeds(self, job: Job, seeds: list[int]) -> Iterator[TrainOutput]:
        """Yield each seed's output, in order, as soon as its round ends."""
        self._switch_to(job)
        if self._features and job.recipe.train.augment != "none":
            raise Problem(
                f"{job.recipe.model.file} has `features`, which are computed once for each "
                "picture, so the pictures cannot be varied. Set train.augment to none."
            )
        train = schedule.in_steps(job.recipe.train, len(self.dataset.labels["train"]))
        rounds = resources.plan_rounds(seeds, train, job.network.size, job.network.is_on_gpu)
        steps = train.steps * len(seeds)
        with (
            cache.opened(wanted=bool(self._features)) as features_cache,
            model_code.importable(job.models) as code,
            threads.opened(len(rounds[0]), "train", steps, " steps") as (pool, on_steps),
        ):
            with self._building(code, job.recipe):
                global_settings.restore()
                code.import_functions(job.recipe.model)  # graphs must run under the file's settings
                rows = self._load_rows(job, features_cache)
            for group in rounds:
                started = time.monotonic()
                # Start them all before any runs, because a start resets TensorFlow's random ops.
                fittings = [
                    Fitting(self._start_seed(job, code, seed, slot), rows, train, seed, on_steps)
                    for slot, seed in enumerate(group)
                ]
                with failures.op_errors_explained(job.recipe.model.file):
                    outputs = list(pool.map(self._fit, fittings, range(len(group))))
                seconds = (time.monotonic() - started) / len(group)
                yield from (replace(output, seconds=seconds) for output in outputs)

    def save_model(self, job: Job, output: TrainOutput) -> tuple[Files, Array]:
        """Return the folder of this seed's model, checked against its predictions, and its kernel.

        The model is built anew, so its files are the same whether or not it was just trained.
        """
        self._switch_to(job)
        with model_code.importable(job.models) as code, self._building(code, job.recipe):
            model = self._build(code, job.recipe, output.seed)
            network.assign_variables(model, output.variables)
            features = self._features.model if self._features else None
            folder = export.save(features, model, self.dataset, output, job.recipe.model.file)
        return folder, _first_kernel(model.get_weights())

    def _switch_to(self, job: Job) -> None:
        """Drop what was kept for another model, and build this one's `features`."""
        if self._digest != job.network.digest:
            self.inspect(job.recipe, job.models)
        key = job.network.digest, job.models, job.recipe.model
        if key != self._starts_key:
            self._starts, self._starts_key = {}, key

    @contextmanager
    def _building(self, code: ModelCode, recipe: Recipe, slot: int = 0) -> Iterator[None]:
        """Run the user's code on the slot's device, and explain its errors."""
        with (
            tf.device(device.for_slot(self._place, slot)),
            code.errors_explained(recipe.model),
            failures.machine_errors_explained(),
        ):
            yield

    @property
    def _input_shape(self) -> tuple[int, ...]:
        return self._features.shape if self._features else self.dataset.info.shape

    def _build(self, code: ModelCode, recipe: Recipe, seed: int) -> Any:
        classes = len(self.dataset.info.classes)
        return network.build(code, recipe.model, self._input_shape, classes, seed)

    def _trace(self, model: Any, recipe: Recipe) -> Loop:
        feature_shape = self._features.shape if self._features else None
        return Loop(model, recipe, self.dataset.info, feature_shape)

    def _start_seed(self, job: Job, code: ModelCode, seed: int, slot: int) -> Loop:
        """Return the slot's Loop, holding this seed's starting weights."""
        recipe, info = job.recipe, self.dataset.info
        traced_for, loop = self._loops.get(slot, (None, None))
        with self._building(code, recipe, slot):
            config, variables = self._starts.get(seed, (None, np.empty(0)))
            if loop is None or config is None or traced_for != _trace_key(config, job):
                model = self._build(code, recipe, seed)
                config, variables = network.stock_config(model), network.read_variables(model)
                # A custom layer can hold anything, such as a constant that it drew for this seed.
                if loop is None or config is None or traced_for != _trace_key(config, job):
                    loop = self._trace(model, recipe)
                    self._loops[slot] = _trace_key(config, job), loop
                if variables.nbytes * len(self._starts) < MAX_START_BYTES:
                    self._starts[seed] = config, variables
            labels = self.dataset.labels["train"]
            class_weights = schedule.class_weights(recipe.train, labels, len(info.classes))
            loop.restart_from(variables, recipe.train.label_smoothing, class_weights)
        return loop

    def _load_rows(self, job: Job, features_cache: cache.Cache) -> ModelInputs:
        """Return the model's inputs, with the training split copied to the device."""
        key = self._features.digest if self._features else None
        if self._rows is None or self._rows[0] != key:
            inputs = self.dataset.images
            if self._features:
                with failures.op_errors_explained(job.recipe.model.file):
                    inputs = self._features.compute(self.dataset, self._place, features_cache)
            words = to_tensor(pack(inputs["train"]), self._place)
            # TensorFlow would keep int32 labels on the host, and copy them all at each step.
            labels = tf.constant(self.dataset.labels["train"], tf.int64)
            self._rows = key, ModelInputs(inputs, self.dataset.labels, words, labels)
        return self._rows[1]

    def _fit(self, fitting: Fitting, slot: int) -> TrainOutput:
        with tf.device(device.for_slot(self._place, slot)):
            return fitting.run(device.environment(self._place))


def _trace_key(config: str | None, job: Job) -> object:
    """Return a value that is equal for models of Keras's own layers that can share a trace."""
    traced_settings = {"optimizer", "momentum", "weight_decay", "augment"}
    return config, job.network.digest, job.recipe.train.model_dump(include=traced_settings)


def _first_kernel(weights: list[Array]) -> Array:
    """Return the first weights that are more than a scale or a bias."""
    return next((weight for weight in weights if weight.ndim > 1), np.empty(0)).astype(np.float32)
