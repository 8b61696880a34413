"""Train every seed of a recipe. Stages, sweeps and clusters all come through `Trainer.train`."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from pipeline import files, progress
from pipeline.data.dataset import Dataset
from pipeline.files import Array, Files
from pipeline.params import Recipe
from pipeline.training import device, export, failures, model_code, network, resources, schedule
from pipeline.training.fitting import Fitting
from pipeline.training.loop import Loop, pack
from pipeline.training.model_code import ModelCode
from pipeline.training.output import TrainOutput
from pipeline.training.resources import StepCost
from pipeline.training.worker import Worker


class Trainer:
    """Trains recipes on one data set and one models/ folder, and reuses traces where it can.

    Seeds train in rounds. Each seed of a round has a lane: a thread, a Loop and a device.
    """

    def __init__(self, dataset: Dataset, models: Files) -> None:
        self._dataset = dataset
        self._models = models
        self._examples: dict[str, tuple[Any, Any]] = {}  # by device: packed pixels, and labels
        self._loops: dict[int, tuple[object, Loop]] = {}  # by lane, each with its `_trace_key`
        self._large_model_worker: Worker | None = None

    def train(self, recipe: Recipe) -> list[TrainOutput]:
        """One output for each seed, in order. The first holds the model."""
        place = device.choose(recipe.train.device)
        seeds = recipe.train.seed_list

        with model_code.importable(self._models) as code:
            first_loop = self._start_seed(code, recipe, seeds[0], place, lane=0)
            if place == device.GPU:
                rounds = [[seed] for seed in seeds]
                return self._train_rounds(code, recipe, place, rounds, first_loop)
            cost = StepCost.of(first_loop.predict.graph, recipe.train.batch_size)
            rounds = resources.plan_rounds(seeds, cost)
            if cost.threads == tf.config.threading.get_intra_op_parallelism_threads():
                return self._train_rounds(code, recipe, place, rounds, first_loop)

        # A process cannot change its thread count, so a large model trains in another one.
        if self._large_model_worker is None:
            self._large_model_worker = Worker(self._dataset, self._models, cost.threads)
        return self._large_model_worker.submit(recipe).result()

    def close(self) -> None:
        if self._large_model_worker:
            self._large_model_worker.close()

    def _train_rounds(
        self, code: ModelCode, recipe: Recipe, place: str, rounds: list[list[int]], first_loop: Loop
    ) -> list[TrainOutput]:
        train = recipe.train
        self._put_examples(place)
        outputs: list[TrainOutput] = []
        with _lanes(len(rounds[0]), train.steps * train.seeds) as (lanes, on_steps):
            for seeds in rounds:
                # Start them all before any runs, since a start resets TensorFlow's random ops.
                fittings = []
                for lane, seed in enumerate(seeds):
                    loop = first_loop
                    if seed != train.seed:
                        loop = self._start_seed(code, recipe, seed, place, lane)
                    fittings.append(Fitting(loop, train, seed, on_steps))
                running = [
                    lanes.submit(self._fit, fitting, place, lane)
                    for lane, fitting in enumerate(fittings)
                ]
                with failures.op_errors_explained(recipe.model.file):
                    outputs += [future.result() for future in running]
                if seeds[0] == train.seed:
                    with code.errors_explained(recipe.model):
                        model = export.save(first_loop.model, self._dataset, recipe.model.file)
                    outputs[0] = replace(outputs[0], model=model)
        return outputs

    def _start_seed(
        self, code: ModelCode, recipe: Recipe, seed: int, place: str, lane: int
    ) -> Loop:
        """The lane's Loop, holding this seed's starting weights."""
        info = self._dataset.info
        with (
            tf.device(device.for_lane(place, lane)),
            code.errors_explained(recipe.model),
            failures.memory_errors_explained(),
        ):
            model = network.build(code, recipe.model, info, seed)
            key = _trace_key(model, recipe, place)
            traced_for, loop = self._loops.get(lane, (None, None))
            if loop is None or key is None or key != traced_for:
                loop = Loop(model, recipe, info)
                export.check_can_be_saved(loop.predict, recipe.model.file)
                if place == device.GPU:
                    device.check_runs_on_gpu(loop.run_steps, recipe.model.file)
                self._loops[lane] = key, loop
            labels = self._dataset.labels["train"]
            weights = schedule.class_weights(recipe.train, labels, len(info.classes))
            loop.restart_from(model, recipe.train, weights)
        return loop

    def _put_examples(self, place: str) -> None:
        if place not in self._examples:
            words = pack(self._dataset.images["train"])
            with tf.device(place), failures.memory_errors_explained():
                labels = tf.constant(self._dataset.labels["train"], tf.int32)
                self._examples[place] = tf.constant(words), labels

    def _fit(self, fitting: Fitting, place: str, lane: int) -> TrainOutput:
        dataset = self._dataset
        predicted, confidence, losses = {}, {}, {}
        with tf.device(device.for_lane(place, lane)):
            curve, first_losses = fitting.fit(*self._examples[place], dataset)
            for split in ("test", "validation"):
                scores = fitting.classify(dataset.images[split], dataset.labels[split])
                predicted[split], confidence[split], losses[split] = scores
            weights = fitting.loop.model.get_weights()

        output = TrainOutput(
            seed=fitting.seed,
            environment=device.environment(place),
            weights_sha256=files.sha256(b"".join(weight.tobytes() for weight in weights)),
            curve=curve,
            first_losses=first_losses,
            losses=losses,
            predicted=predicted,
        )
        if fitting.seed != fitting.train.seed:
            return output
        return replace(output, test_confidence=confidence["test"], first_kernel=_kernel(weights))


def _trace_key(model: Any, recipe: Recipe, place: str) -> object:
    """Equal for models that can share a trace, and None for one that cannot.

    The user's own layer can hold anything, such as a constant that it drew for this seed.
    """
    config = network.stock_config(model)
    if config is None:
        return None
    return config, recipe.model, recipe.train.optimizer, place


def _kernel(weights: list[Array]) -> Array:
    """The first weights that are not a mere scale or bias."""
    return next((weight for weight in weights if weight.ndim > 1), np.empty(0)).astype(np.float32)


@contextmanager
def _lanes(count: int, steps: int) -> Iterator[tuple[ThreadPoolExecutor, Callable[[int], None]]]:
    """Threads to train in, and what they call to show progress. Leaving the block stops them."""
    stopped = threading.Event()
    with progress.track("train", steps, " steps") as advance, ThreadPoolExecutor(count) as lanes:

        def on_steps(done: int) -> None:
            if stopped.is_set():
                raise CancelledError
            advance(done)

        try:
            yield lanes, on_steps
        finally:
            stopped.set()
