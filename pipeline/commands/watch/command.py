"""Run one round of training, logging and judging for each save."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pipeline import params, project
from pipeline.commands.watch.saves import Saves
from pipeline.data import sources
from pipeline.data.dataset import Dataset
from pipeline.errors import Problem, UnusableResult
from pipeline.refs import references
from pipeline.refs.references import Reference
from pipeline.report import figures
from pipeline.results import comparison, git
from pipeline.results.comparison import Comparison
from pipeline.results.result import Result
from pipeline.results.runner import Runner, Trained
from pipeline.tracking import runs, tags
from pipeline.training.pools import LocalProcesses, Pool

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Round:
    result: Result | None = None
    comparison: Comparison | None = None
    faults: list[str] = field(default_factory=list)
    seconds: float = 0


def watch(root: Path, base_name: str) -> Iterator[Round]:
    """Yield a Round for the project as it is, and then one after each save, without end."""
    project.require_own_code(root, "watch")
    with suppress(UnusableResult):  # a later commit can fix that, but not a name that means nothing
        references.resolve(root, base_name)
    with closing(Saves(root)) as saves, closing(LocalProcesses(cancelled=saves.saved)) as pool:
        log.info("Watching params.yaml, models/ and the data. Ctrl-C stops.")
        watcher = Watcher(root, base_name, pool)
        while True:
            saves.settle()
            try:
                yield watcher.run_round(saves.data_state)
            except CancelledError:
                log.info("Saved again, so that training was cancelled.")
            except (Problem, OSError) as problem:
                yield Round(faults=[str(problem)])
            saves.saved.wait()


class Watcher:
    def __init__(self, root: Path, base_name: str, pool: Pool) -> None:
        self._root = root
        self._base_name = base_name
        self._pool = pool
        self._code = project.code_digests(*project.TRAINING_STAGES)
        # Each of these comes with a key that says what it was made from.
        self._dataset: tuple[object, Dataset] | None = None
        self._base: tuple[str, Reference] | None = None

    def run_round(self, data_state: object) -> Round:
        """`data_state` stays equal for as long as the source's files do not change."""
        started = time.monotonic()
        if project.code_digests(*project.TRAINING_STAGES) != self._code:
            raise Problem("digitlab's own training code has changed. Start `digitlab watch` again.")
        settings = params.load(self._root)
        runner = Runner(self._root, self._load_dataset(settings.data, data_state), self._pool)
        trained = runner.train_and_score(settings)

        # If logging fails, the verdict is still worth having, and the other way round.
        faults, compared = [], None
        try:
            self._log(trained, runner.dataset)
        except (Problem, OSError) as problem:
            faults.append(str(problem))
        try:
            names = self._base_name, references.WORKSPACE
            results = self._resolve_base().result, trained.result
            compared = comparison.of_results(names, results, settings.review.metric)
        except Problem as problem:
            faults.append(str(problem))
        return Round(trained.result, compared, faults, time.monotonic() - started)

    def _load_dataset(self, settings: params.Data, data_state: object) -> Dataset:
        key = settings, data_state
        if self._dataset is None or self._dataset[0] != key:
            self._dataset = key, sources.load_or_prepare(settings, self._root)
        return self._dataset[1]

    def _log(self, trained: Trained, dataset: Dataset) -> None:
        result = figures.add_to(trained.result, trained.outputs[0], dataset)
        with references.open_store(self._root) as store:
            run_tags = tags.of_workspace(self._root, result)
            runs.log(store, result, lambda: trained.model, run_tags, trained.seconds)

    def _resolve_base(self) -> Reference:
        """Look the base up again whenever it has moved, as HEAD does with each commit."""
        commit = git.commit_of(self._root, self._base_name)
        if self._base and self._base[0] == commit:
            return self._base[1]
        if self._base_name == references.WORKSPACE:  # every edit makes that one stale
            return references.resolve(self._root, self._base_name)
        base = references.resolve_current(self._root, self._base_name)
        self._base = (commit, base) if commit else None
        return base
