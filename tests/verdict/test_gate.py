"""Test the gate, and how the report words it, through the public `digitlab.compare`."""

import re

import numpy as np
import pytest

import digitlab
from pipeline.tuning.ranking import Trial, rank
from pipeline.verdict.judgement import judge
from tests.helpers.simulation import from_correct, simulate


def with_accuracies(random, accuracies, examples=10_000):
    """Simulate seeds that have about these accuracies, and agree on which examples are hard."""
    ease = np.random.default_rng(0).random(examples)
    ranks = (ease + random.normal(0, 0.02, (len(accuracies), examples))).argsort().argsort()
    return from_correct(range(len(accuracies)), ranks < np.array(accuracies)[:, None] * examples)


def compare(base, candidate, **options):
    return digitlab.compare(base.predicted, candidate.predicted, base.labels, **options)


def steady(random, seeds, accuracy=0.92, **options):
    return with_accuracies(random, random.normal(accuracy, 0.002, seeds), **options)


@pytest.mark.parametrize("seeds", [1, 2, 3, 5, 10])
@pytest.mark.parametrize("draw", range(5))
def test_a_candidates_own_noise_buys_no_pass(seeds, draw):
    random = np.random.default_rng(draw)
    base = steady(random, seeds)
    kept_collapsed = with_accuracies(random, [0.29] + [0.95] * (seeds - 1))
    erratic = with_accuracies(random, random.permutation([0.89, 0.80, 0.90] * 4)[:seeds])
    for candidate in (kept_collapsed, erratic):
        result = compare(base, candidate)
        assert not result.passes
        assert str(result).splitlines()[1].startswith("The gate fails: ")


def test_the_first_lines_name_the_kept_model_and_the_seed_that_collapsed():
    random = np.random.default_rng(0)
    result = compare(steady(random, 5), with_accuracies(random, [0.29] + [0.95] * 4))
    verdict, gate, collapse = str(result).splitlines()[:3]
    assert verdict.startswith("Inconclusive")
    assert re.search(r"the mean fell .*; the kept model fell from 9\d.\d\d% to 29.00%", gate)
    assert collapse == "In candidate, seed 0 collapsed to 29.00%. Its best has 95.00%."


def test_a_poor_kept_model_fails_although_the_mean_is_ahead():
    random = np.random.default_rng(0)
    result = compare(steady(random, 5), with_accuracies(random, [0.88] + [0.95] * 4))
    assert (result.difference > 0, result.passes) == (True, False)


def test_never_better_with_a_collapse_in_the_sample():
    random = np.random.default_rng(0)
    result = compare(steady(random, 20, 0.7), with_accuracies(random, [0.95] * 19 + [0.5]))
    assert result.interval[0] > 0
    assert result.verdict == "inconclusive"
    assert "seed 19 collapsed" in str(result)


def test_a_collapse_in_the_base_excuses_nothing_and_blocks_no_cure():
    random = np.random.default_rng(0)
    base = with_accuracies(random, [0.92, 0.921, 0.1, 0.919, 0.922])
    assert not compare(base, steady(random, 5, 0.6)).passes
    assert compare(base, steady(random, 5)).passes
    assert compare(base, base).passes


@pytest.mark.parametrize(
    ("examples", "lost_in"),
    [(100, slice(None)), (10_000, slice(None)), (300, slice(1)), (10_000, slice(1))],
)
def test_a_lost_class_fails_and_is_named(examples, lost_in):
    random = np.random.default_rng(0)
    labels = np.where(np.arange(examples) % 20 == 0, "crack", "sound")
    wrong = np.where(labels == "crack", "sound", "crack")
    base, candidate = (
        np.where(random.random((5, examples)) < p, labels, wrong) for p in (0.95, 0.99)
    )
    candidate[lost_in] = "sound"
    result = digitlab.compare(base, candidate, labels)
    assert not result.passes
    assert "class crack" in str(result).splitlines()[1]


def test_a_better_model_passes_although_some_tiny_class_slips():
    random = np.random.default_rng(0)
    labels = np.arange(3000) % 1000
    shared = random.normal(size=3000)
    base, candidate = (
        np.where(
            skill + shared + random.normal(size=3000) + random.normal(0, 0.3, (5, 3000)) > 0,
            labels,
            -1,
        )
        for skill in (0.5, 0.8)
    )
    result = digitlab.compare(base, candidate, labels)
    assert (result.verdict, result.passes) == ("better", True)


@pytest.mark.slow
@pytest.mark.parametrize("examples", [100, 2000])
@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_one_recipe_with_other_seeds_is_seldom_stopped(seeds, examples):
    random = np.random.default_rng(seeds)
    sides = range(seeds), range(seeds, 2 * seeds)
    judged = [judge(*simulate(random, *sides, examples, quirks=0)[:2]) for _ in range(600)]
    assert np.mean([judgement.verdict in ("better", "worse") for judgement in judged]) <= 0.05
    assert np.mean([not judgement.passes for judgement in judged]) <= 0.07


@pytest.mark.parametrize("seeds", [(1, 1), (2, 5), (5, 1)])
def test_under_three_seeds_there_is_no_verdict_but_there_is_a_gate(seeds):
    random = np.random.default_rng(0)
    base = steady(random, seeds[0])
    for accuracy, passes in ((0.97, True), (0.917, True), (0.88, False)):
        result = compare(base, steady(random, seeds[1], accuracy))
        assert (result.verdict, result.passes) == ("inconclusive", passes)
        assert "A verdict needs 3 seeds per side" in str(result)


def test_a_champion_cannot_drift_down():
    random = np.random.default_rng(0)
    champion = with_accuracies(random, [0.96, 0.94, 0.98], examples=300)
    behind = with_accuracies(random, [0.95, 0.93, 0.97], examples=300)
    assert judge(champion, behind).passes
    assert not judge(champion, behind).may_replace_base
    assert judge(behind, champion).may_replace_base


def test_the_printed_interval_agrees_with_the_verdict():
    def verdict_with_mistakes(count):
        right = np.ones((3, 200_000), bool)
        fewer = right.copy()
        fewer[:, :count] = False
        return compare(from_correct(range(3), right), from_correct(range(3), fewer), margin=0)

    result = verdict_with_mistakes(8)
    assert -0.00005 < result.interval[1] < 0
    assert re.match(r"Worse: .* to -0.00[1-9]\)", str(result))


@pytest.mark.parametrize("seeds", [1, 2, 3])
def test_a_trial_ten_points_behind_is_not_tied(seeds):
    random = np.random.default_rng(0)
    accuracies = [[0.92] * seeds, [0.9198] * seeds]
    accuracies += [random.normal(0.82, 0.02, seeds) for _ in range(8)]
    trials = [Trial("", "", {}, with_accuracies(random, values, 5000)) for values in accuracies]
    assert [trial.standing for trial in rank(trials, "accuracy")] == ["best", "tied"] + [""] * 8
