"""Train and score a recipe. The train stage, `watch` and `sweep` all come through here."""

from dataclasses import dataclass, replace
from pathlib import Path

from pipeline import cache, files, project
from pipeline.data.dataset import Dataset
from pipeline.files import Files
from pipeline.params import Recipe
from pipeline.results import scoring
from pipeline.results.result import Result
from pipeline.training import model_files, resources, worker
from pipeline.training.job import Job
from pipeline.training.output import TrainOutput
from pipeline.training.pools import Pool
from pipeline.training.provenance import Provenance, read_pins


@dataclass(frozen=True)
class Trained:
    result: Result  # it has no charts yet
    model: Files  # the folder of the first seed's model
    outputs: list[TrainOutput]  # one per seed

    @property
    def seconds(self) -> float:
        return sum(output.seconds for output in self.outputs)


class Runner:
    """Trains recipes on one data set, with the project's models/ as they were at its start."""

    def __init__(self, root: Path, dataset: Dataset, pool: Pool) -> None:
        self.dataset = dataset
        self.pool = pool
        self._models = model_files.read(root)
        self._pins = read_pins(files.read(root, project.PINS))
        self._training_code = project.code_digests("train")
        self._jobs: dict[str, Job] = {}  # by model, threads and device

    def train_and_score(self, recipe: Recipe) -> Trained:
        job, provenance = self._plan(recipe)
        first, *others = self._train_seeds(job, provenance)
        model, kernel = self.pool.run(worker.save_model, self.dataset, recipe.train, job, first)
        outputs = [replace(first, first_kernel=kernel), *others]
        result = scoring.score(provenance.made_on(first.environment), outputs, model, self.dataset)
        return Trained(result, model, outputs)

    def provenance(self, recipe: Recipe) -> Provenance:
        """Return what this recipe would be made from. Its model is built, but not trained."""
        return self._plan(recipe)[1]

    def _plan(self, recipe: Recipe) -> tuple[Job, Provenance]:
        model_files.check_name(recipe.model, self._models)
        resources.check_batch_size(recipe.train.batch_size, len(self.dataset.labels["train"]))
        recipe = Recipe(data=self.dataset.origin.settings, model=recipe.model, train=recipe.train)
        key = f"{recipe.model.model_dump_json()} {recipe.train.threads} {recipe.train.device}"
        if key not in self._jobs:
            models = model_files.used_by(recipe.model, self._models)
            network = self.pool.run(worker.inspect, self.dataset, recipe.train, recipe, models)
            self._jobs[key] = Job(recipe, models, network)
        job = replace(self._jobs[key], recipe=recipe)

        provenance = Provenance(
            params=recipe.flat(),
            data=self.dataset.info,
            environment=job.network.environment,
            pins=self._pins,
            code=files.digests(job.models) | self._training_code,
            network=job.network.digest,
        )
        return job, provenance

    def _train_seeds(self, job: Job, provenance: Provenance) -> list[TrainOutput]:
        """Take each seed from the cache, or else train it and put it there at once."""
        seeds = job.recipe.train.seed_list
        outputs = {}

        def keep(output: TrainOutput) -> None:
            outputs[output.seed] = output if output.seed == seeds[0] else output.without_model()

        with cache.opened(wanted=not job.network.calls_python) as seed_cache:
            for seed in seeds:
                if content := seed_cache.get(f"{provenance.inputs} {seed}"):
                    keep(replace(TrainOutput.from_bytes(content), is_from_cache=True))
            if missing := [seed for seed in seeds if seed not in outputs]:
                self.pool.advise_on_threads(job)
                for output in self.pool.train_seeds(self.dataset, job, missing):
                    inputs = provenance.made_on(output.environment).inputs
                    seed_cache.put({f"{inputs} {output.seed}": output.to_bytes()})
                    keep(output)
        return [outputs[seed] for seed in seeds]
