"""Train every seed of a recipe. Stages, sweeps, clusters and `watch` all come through here."""

import threading
import time
from concurrent.futures import CancelledError, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from pipeline import cache, files, parallel
from pipeline.cache import Cache
from pipeline.data.dataset import Dataset
from pipeline.errors import Problem
from pipeline.files import Array, Files
from pipeline.params import Recipe
from pipeline.training import (
    device,
    export,
    failures,
    lanes,
    model_code,
    network,
    resources,
    schedule,
)
from pipeline.training.features import Features
from pipeline.training.finished import Finished, FinishedSeeds, machine_digest
from pipeline.training.fitting import Examples, Fitting
from pipeline.training.loop import Loop, pack, to_tensor
from pipeline.training.model_code import ModelCode
from pipeline.training.output import TrainOutput
from pipeline.training.resources import StepCost
from pipeline.training.worker import Worker

SECONDS_BETWEEN_LOOKS = 0.05  # at whether another process's training has been cancelled


class NeedsThreads(Exception):
    """A process cannot change its thread count, so a large model must train in another one."""

    def __init__(self, threads: int) -> None:
        self.threads = threads


@dataclass(frozen=True)
class Job:
    """One call of `Trainer.train`."""

    recipe: Recipe
    place: str
    code: ModelCode
    features: Features | None
    kept: Cache
    finished: FinishedSeeds


class Trainer:
    """Trains recipes on one data set and one models/ folder, and reuses traces where it can.

    Seeds train in rounds. Each seed of a round has a lane: a thread, a Loop and a device.
    While `cancelled` is set, training raises CancelledError.
    """

    def __init__(
        self, dataset: Dataset, models: Files, cancelled: threading.Event | None = None
    ) -> None:
        self._dataset = dataset
        self._models = models
        self._models_digest = files.combine(files.digests(models))
        self._cancelled = cancelled or threading.Event()
        # Each of these is kept with a key for what it was made from.
        self._features: tuple[object, Features] | None = None
        self._examples: tuple[object, Examples] | None = None
        self._loops: dict[int, tuple[object, Loop]] = {}  # by lane
        self._large_model_worker: Worker | None = None

    def train(self, recipe: Recipe) -> list[TrainOutput]:
        """One output for each seed, in order. The first holds the model."""
        try:
            with cache.opened() as kept, model_code.importable(self._models) as code:
                job = self._make_job(recipe, code, kept)
                seeds = recipe.train.seed_list
                done = {seed: cached for seed in seeds if (cached := job.finished.get(seed))}
                done |= self._train_seeds(job, [seed for seed in seeds if seed not in done])
                kept_seed = self._with_model(job, done[seeds[0]])
                return [kept_seed, *(done[seed].output for seed in seeds[1:])]
        except NeedsThreads as need:
            return self._train_in_worker(recipe, need.threads)

    def warm_up(self, recipe: Recipe) -> None:
        """Trace now what this recipe's next edit will need, if the cache has spared it so far."""
        if self._loops:
            return
        one_step = recipe.train.model_copy(update={"steps": 1, "epochs": None})
        recipe = recipe.model_copy(update={"train": one_step})
        with cache.opened() as kept, model_code.importable(self._models) as code:
            job = self._make_job(recipe, code, kept)
            with suppress(NeedsThreads):
                self._train_seeds(job, recipe.train.seed_list[: 2 * parallel.cores() + 1])

    def close(self) -> None:
        if self._large_model_worker:
            self._large_model_worker.close()
            self._large_model_worker = None

    def _make_job(self, recipe: Recipe, code: ModelCode, kept: Cache) -> Job:
        place = device.choose(recipe.train.device)
        info, environment = self._dataset.info, device.environment(place)
        finished = FinishedSeeds(kept, recipe, info, self._models_digest, environment)
        with tf.device(place), code.errors_explained(recipe.model):
            return Job(recipe, place, code, self._features_of(recipe, code), kept, finished)

    def _features_of(self, recipe: Recipe, code: ModelCode) -> Features | None:
        network.start_afresh(seed=0)  # all the seeds share the features
        make = code.import_functions(recipe.model).features
        if make is None:
            return None
        if recipe.train.augment != "none":
            raise Problem(
                f"{recipe.model.file} has `features`, which are computed once for each picture, "
                "so the pictures cannot be varied. Set train.augment to none."
            )
        key = f"{self._models_digest} {recipe.model.name} {make.keywords}"
        if self._features is None or self._features[0] != key:
            self._features = key, Features(make, self._dataset.info, recipe.model.file, key)
        return self._features[1]

    def _train_seeds(self, job: Job, seeds: list[int]) -> dict[int, Finished]:
        if not seeds:
            return {}
        first_loop = self._start_seed(job, seeds[0], lane=0)
        rounds = _plan_rounds(job, seeds, first_loop)
        examples = self._put_examples(job)
        train = schedule.in_steps(job.recipe.train, len(examples.labels["train"]))

        done: dict[int, Finished] = {}
        steps = train.steps * len(seeds)
        with lanes.opened(len(rounds[0]), "train", steps, " steps", self._cancelled) as opened:
            pool, on_steps = opened
            for group in rounds:
                started = time.monotonic()
                # Start them all before any runs, since a start resets TensorFlow's random ops.
                fittings = []
                for lane, seed in enumerate(group):
                    loop = first_loop if seed == seeds[0] else self._start_seed(job, seed, lane)
                    fittings.append(Fitting(loop, examples, train, seed, on_steps))
                running = [
                    pool.submit(_finish, job, fitting, lane, started, len(group))
                    for lane, fitting in enumerate(fittings)
                ]
                with failures.op_errors_explained(job.recipe.model.file):
                    done |= {seed: run.result() for seed, run in zip(group, running, strict=True)}
        return done

    def _start_seed(self, job: Job, seed: int, lane: int) -> Loop:
        """The lane's Loop, holding this seed's starting weights."""
        recipe, info = job.recipe, self._dataset.info
        with (
            tf.device(device.for_lane(job.place, lane)),
            job.code.errors_explained(recipe.model),
            failures.memory_errors_explained(),
        ):
            model = self._build(job, seed)
            key = _trace_key(model, job)
            traced_for, loop = self._loops.get(lane, (None, None))
            if loop is None or key is None or key != traced_for:
                loop = Loop(model, recipe, info, job.features.shape if job.features else None)
                export.check_can_be_saved(loop.predict, recipe.model.file)
                if job.place == device.GPU:
                    device.check_runs_on_gpu(loop.run_steps, recipe.model.file)
                self._loops[lane] = key, loop
            labels = self._dataset.labels["train"]
            weights = schedule.class_weights(recipe.train, labels, len(info.classes))
            loop.restart_from(model, recipe.train, weights)
        return loop

    def _build(self, job: Job, seed: int) -> Any:
        info = self._dataset.info
        shape = job.features.shape if job.features else info.shape
        return network.build(job.code, job.recipe.model, shape, len(info.classes), seed)

    def _put_examples(self, job: Job) -> Examples:
        """With the training split on the device."""
        key = job.features, job.place
        if self._examples is None or self._examples[0] != key:
            dataset = self._dataset
            rows = dataset.images
            if job.features:
                machine = machine_digest(device.environment(job.place))
                with (
                    job.code.errors_explained(job.recipe.model),
                    failures.op_errors_explained(job.recipe.model.file),
                ):
                    rows = job.features.of(dataset, job.place, machine, job.kept, self._cancelled)
            with tf.device(job.place), failures.memory_errors_explained():
                words = to_tensor(pack(rows["train"]), job.place)
                labels = tf.constant(dataset.labels["train"], tf.int32)
            self._examples = key, Examples(rows, dataset.labels, words, labels)
        return self._examples[1]

    def _with_model(self, job: Job, finished: Finished) -> TrainOutput:
        """The model is built anew, so it is saved alike whether or not it was just trained."""
        with tf.device(job.place), job.code.errors_explained(job.recipe.model):
            model = self._build(job, finished.output.seed)
            network.assign(model, finished.variables)
            features = job.features.model if job.features else None
            folder = export.save(features, model, self._dataset)
        return replace(finished.output, model=folder, first_kernel=_kernel(model.get_weights()))

    def _train_in_worker(self, recipe: Recipe, threads: int) -> list[TrainOutput]:
        if self._large_model_worker is None:
            self._large_model_worker = Worker(self._dataset, self._models, threads)
        training = self._large_model_worker.submit(recipe)
        while not wait([training], SECONDS_BETWEEN_LOOKS).done:
            if self._cancelled.is_set():
                self.close()
                raise CancelledError
        return training.result()


def _plan_rounds(job: Job, seeds: list[int], loop: Loop) -> list[list[int]]:
    if job.place == device.GPU:
        return [[seed] for seed in seeds]
    cost = StepCost.of(loop.predict.graph, job.recipe.train.batch_size)
    rounds = resources.plan_rounds(seeds, cost)
    if cost.threads != tf.config.threading.get_intra_op_parallelism_threads():
        raise NeedsThreads(cost.threads)
    return rounds


def _finish(job: Job, fitting: Fitting, lane: int, started: float, lanes_in_use: int) -> Finished:
    """Train and score one seed, and put it in the cache at once: a later one may be interrupted."""
    with tf.device(device.for_lane(job.place, lane)):
        output = fitting.run(device.environment(job.place))
        output = replace(output, seconds=(time.monotonic() - started) / lanes_in_use)
        finished = Finished(output, network.values_of(fitting.loop.model))
    job.finished.put(finished)
    return finished if fitting.seed == fitting.train.seed else finished.without_model()


def _trace_key(model: Any, job: Job) -> object:
    """Equal for models that can share a trace, and None for one that cannot.

    The user's own layer can hold anything, such as a constant that it drew for this seed.
    """
    config = network.stock_config(model)
    if config is None:
        return None
    train = job.recipe.train
    return config, job.recipe.model, train.optimizer, train.augment, job.place


def _kernel(weights: list[Array]) -> Array:
    """The first weights that are not a mere scale or bias."""
    return next((weight for weight in weights if weight.ndim > 1), np.empty(0)).astype(np.float32)
