"""digitlab watch: after each save, train, log, and judge against a base, all in one process."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline import params, project
from pipeline.commands.watch.saves import Saves
from pipeline.data import sources
from pipeline.data.dataset import Dataset
from pipeline.errors import Problem, UnusableResult
from pipeline.files import Files
from pipeline.params import Params
from pipeline.refs import references
from pipeline.refs.references import Reference
from pipeline.report import figures
from pipeline.results import comparison, git, scoring
from pipeline.results.comparison import Comparison
from pipeline.results.result import Result
from pipeline.tracking import tags
from pipeline.training import model_code, resources, startup
from pipeline.training.output import TrainOutput, total_seconds
from pipeline.training.provenance import Provenance

if TYPE_CHECKING:
    from pipeline.training.trainer import Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Round:
    result: Result | None = None
    comparison: Comparison | None = None
    faults: list[str] = field(default_factory=list)
    seconds: float = 0


def watch(root: Path, base_name: str) -> Iterator[Round]:
    """One Round for the project as it is, and then one after each save. It never ends."""
    project.require_own_code(root, "watch")
    with suppress(UnusableResult):  # a commit can mend that, but not a name that means nothing
        references.resolve(root, base_name)
    with closing(Saves(root)) as saves, closing(Watcher(root, base_name, saves)) as watcher:
        log.info("Watching params.yaml, models/ and the data. Ctrl-C stops.")
        startup.load_tensorflow(1)
        while True:
            saves.settle()
            try:
                yield from watcher.run_round()
            except CancelledError:
                log.info("Saved again, so that training was cancelled.")
            except (Problem, OSError) as problem:
                yield Round(faults=[str(problem)])
            saves.saved.wait()


@dataclass
class Loaded:
    """What a Trainer was made for."""

    data: tuple[params.Data, object]  # the settings, and the state of the source's files
    dataset: Dataset
    models: Files
    trainer: "Trainer"


class Watcher:
    def __init__(self, root: Path, base_name: str, saves: Saves) -> None:
        self._root = root
        self._base_name = base_name
        self._saves = saves
        self._code = project.code_digests(*project.TRAINING_STAGES)
        self._loaded: Loaded | None = None
        self._base: tuple[str, Reference] | None = None  # with its commit

    def close(self) -> None:
        if self._loaded:
            self._loaded.trainer.close()

    def run_round(self) -> Iterator[Round]:
        started = time.monotonic()
        if project.code_digests(*project.TRAINING_STAGES) != self._code:
            raise Problem("digitlab's own training code has changed. Start `digitlab watch` again.")
        settings = params.load(self._root)
        loaded = self._load(settings)
        provenance = Provenance.of(self._root, settings, loaded.dataset, loaded.models)
        outputs = loaded.trainer.train(settings)
        result = scoring.score(provenance, outputs, loaded.dataset)

        # A failure of either leaves the other worth having.
        faults, compared = [], None
        try:
            self._log(result, outputs, loaded.dataset)
        except (Problem, OSError) as problem:
            faults.append(str(problem))
        try:
            names, base = (self._base_name, references.WORKSPACE), self._resolve_base()
            compared = comparison.of_results(names, (base.result, result), settings.review.metric)
        except Problem as problem:
            faults.append(str(problem))
        yield Round(result, compared, faults, time.monotonic() - started)
        loaded.trainer.warm_up(settings)

    def _load(self, settings: Params) -> Loaded:
        from pipeline.training.trainer import Trainer

        models = model_code.read(self._root)
        model_code.check_name(settings.model, models)
        data = settings.data, self._saves.data_state
        old = self._loaded
        if old and old.data == data:
            dataset = old.dataset
        else:
            dataset = sources.load_or_prepare(settings.data, self._root)
        resources.check_batch_size(settings.train.batch_size, len(dataset.labels["train"]))
        if old is None or old.dataset is not dataset or old.models != models:
            self.close()
            old = Loaded(data, dataset, models, Trainer(dataset, models, self._saves.saved))
        self._loaded = old
        return old

    def _log(self, result: Result, outputs: list[TrainOutput], dataset: Dataset) -> None:
        from pipeline.tracking import runs

        kept = outputs[0]
        result = figures.add_to(result, kept, dataset)
        with references.open_store(self._root) as store:
            run_tags = tags.of_workspace(self._root, result)
            runs.log(store, result, lambda: kept.model, run_tags, total_seconds(outputs))

    def _resolve_base(self) -> Reference:
        """Anew whenever it has moved, as HEAD does with each commit."""
        commit = git.commit_of(self._root, self._base_name)
        if self._base and self._base[0] == commit:
            return self._base[1]
        base = references.resolve(self._root, self._base_name)
        if self._base_name != references.WORKSPACE:  # every edit makes that one stale
            references.require_current(base)
        self._base = (commit, base) if commit else None
        return base
