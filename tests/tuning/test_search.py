"""The search on a budget: as an algorithm on made-up scores, and then as a command."""

import signal
import subprocess
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import params
from pipeline.errors import Problem
from pipeline.training.pools import LocalProcesses
from pipeline.tuning import axes
from pipeline.tuning.axes import Range
from pipeline.tuning.ranking import Trial
from pipeline.tuning.search import Search
from pipeline.verdict.predictions import Predictions
from tests.helpers.servers import wait_until
from tests.helpers.training import SHIPPED, bits, recipe, train

BASE = params.Params()
EXAMPLES = 2000


def true_score(rate):
    return 0.85 - 0.01 * np.log10(rate / 0.05) ** 2


def made_up_trial(wanted):
    """Above a rate of 0.3, seeds are erratic and can beat any steady one. Above 2, it diverges."""
    rate = wanted.train.learning_rate
    if rate > 2:
        return Trial("id", "name", wanted.flat(), None)
    luck = np.array([np.random.default_rng(seed).normal() for seed in wanted.train.seed_list])
    scores = true_score(rate) + luck * (0.02 if rate > 0.3 else 0.001)
    predicted = (np.arange(EXAMPLES) >= EXAMPLES * scores[:, None]).astype(int)
    validation = Predictions(wanted.train.seed_list, predicted, np.zeros(EXAMPLES, int))
    return Trial("id", "name", wanted.flat(), validation)


def search(arguments, budget, seed=0):
    base, trained = axes.with_values(BASE, {"train.seed": seed}), []

    def train(recipes):
        trained.extend(recipes)
        return [made_up_trial(wanted) for wanted in recipes]

    ranked, confirmed = Search(base, axes.parse(base, arguments), "accuracy", train).run(budget)
    return ranked, confirmed, trained


@pytest.mark.parametrize(
    ("argument", "expected", "is_log"),
    [
        ("train.learning_rate=0.001..3", Range(0.001, 3, False), True),
        ("train.learning_rate=1e-3..1e-1", Range(0.001, 0.1, False), True),
        ("train.learning_rate=1..3", Range(1, 3, False), False),
        ("train.label_smoothing=0 .. .2", Range(0, 0.2, False), False),
        ("train.batch_size=16..512", Range(16, 512, True), True),
        ("model.units=-2..2", Range(-2, 2, True), False),
        ("model.rate=0..0.5", Range(0, 0.5, False), False),
    ],
)
def test_a_range_is_read_by_its_key_and_its_ends(argument, expected, is_log):
    (axis,) = axes.parse(BASE, [argument]).values()
    assert (axis, axis.is_log) == (expected, is_log)


@pytest.mark.parametrize("text", ["3..1", "1..1", "1..2,5", "1..2..3"])
def test_what_is_not_a_range_is_refused(text):
    with pytest.raises(Problem, match="is not a range. Write LOW..HIGH"):
        axes.parse(BASE, [f"train.steps={text}"])
    assert axes.parse(BASE, ["model.file=../a,../b"]) == {"model.file": ["../a", "../b"]}


@settings(max_examples=25)
@given(
    budget=st.integers(4, 90),
    rates=st.sampled_from(["0.001..1", "0.1", "0.01,0.1,1", "0.1..0.1001"]),
)
def test_it_keeps_to_its_budget_and_its_axes_and_confirms_on_fresh_seeds(budget, rates):
    arguments = [f"train.learning_rate={rates}", "model.filters=[1,2],[3]"]
    ranked, confirmed, trained = search(arguments, budget)
    seeds = [seed for wanted in trained for seed in wanted.train.seed_list]
    assert 0.7 * budget <= len(seeds) == len(set(seeds)) <= budget
    assert trained[-1].train.seed_list == list(range(min(5, budget // 3)))
    assert ranked[0].values.items() <= confirmed.params.items()
    axis = axes.parse(BASE, arguments)["train.learning_rate"]
    for wanted in trained:
        rate = wanted.train.learning_rate
        assert axis.low <= rate <= axis.high if isinstance(axis, Range) else rate in axis
        assert wanted.model.arguments["filters"] in ([1, 2], [3])


def test_leaders_get_the_seeds_and_a_lucky_seed_does_not_win():
    regrets, lucky_regrets = [], []
    for seed in range(0, 2000, 100):
        ranked, _, _ = search(["train.learning_rate=0.001..3"], 60, seed)
        counts = [len(setting.scores("accuracy")) for setting in ranked]
        assert counts[0] >= 5 and counts[-1] == 1
        working = [setting for setting in ranked if not setting.has_failed]
        luckiest = max(working, key=lambda setting: setting.scores("accuracy")[0])
        for setting, to in ((ranked[0], regrets), (luckiest, lucky_regrets)):
            to.append(0.85 - true_score(setting.values["train.learning_rate"]))
    assert np.mean(regrets) < 0.5 * np.mean(lucky_regrets)


def test_it_is_repeatable_and_says_when_all_diverge():
    first, second = (search(["train.learning_rate=0.001..3"], 30)[2] for _ in range(2))
    assert first == second
    with pytest.raises(Problem, match="Every trial diverged"):
        search(["train.learning_rate=3..30"], 12)


def test_bad_searches_are_refused_before_any_trial(project):
    for arguments, message in [
        (["train.batch_size=16..9999"], "only 810 training examples"),
        (["train.learning_rate=0..1"], "train.learning_rate is 0"),
        (["train.seeds=1..5"], "chooses its own seeds"),
        (["train.steps=1..5", "--budget", 3], "Give from 4 to 10,000"),
    ]:
        assert message in project.refuses("sweep", *arguments)
    assert len(project.runs()) == 3


@pytest.mark.slow
def test_a_search_resumes_and_its_winner_is_what_repro_gives(project, tmp_path):
    command = ["sweep", "train.learning_rate=0.0001..1", "train.batch_size=20,50", "--budget", 20]
    unbroken = project.copy(tmp_path / "unbroken").digitlab(*command).stdout
    with project.start("digitlab", *command, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: len(project.runs()) > 7)
        process.send_signal(signal.SIGKILL)
    resumed = project.digitlab(*command, "--apply")
    assert "seeds were already done" in resumed.stderr
    assert resumed.stdout.startswith(unbroken)
    assert "On 3 fresh seeds, its validation accuracy is" in unbroken

    runs = [run for run in project.runs() if "sweep" in run]
    assert sum(int(run["train.seeds"]) for run in runs) <= 20
    assert [run["name"] for run in runs if run[run["sweep"]].endswith("1 best")] == [
        runs[-1]["name"]
    ]
    assert runs[-1]["name"] in project.repro().stderr
    assert len(project.runs()) == 3 + len(runs)


@pytest.mark.slow
def test_several_processes_give_what_one_gives(dataset):
    wanted = recipe(seeds=4)
    with closing(LocalProcesses(2)) as pool:
        assert bits(train(dataset, SHIPPED, wanted, pool)) == bits(train(dataset, SHIPPED, wanted))
