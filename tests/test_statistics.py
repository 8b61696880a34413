import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from pipeline.verdict.interval import Estimate, estimate, moved_classes
from pipeline.verdict.predictions import Predictions


def side(seeds, correct):
    """Predictions of ten classes that are right where `correct` says."""
    labels = np.arange(correct.shape[1]) % 10
    return Predictions(list(seeds), np.where(correct, labels, (labels + 1) % 10), labels)


def simulate(random, base_seeds, candidate_seeds, gain=0.0, examples=1500):
    """Two recipes on one sample of examples. A seed's luck is half its own, half the recipe's."""
    ease, luck = random.normal(0, 1, examples), random.normal(0, 0.04, 40)
    sides = []
    for seeds, skill in ((base_seeds, 1.5), (candidate_seeds, 1.5 + gain)):
        quirks = random.normal(0, 0.2, examples)
        form = luck[list(seeds), None] + random.normal(0, 0.04, (len(seeds), 1))
        noise = random.normal(0, 0.2, (len(seeds), examples))
        sides.append(side(seeds, skill + ease + quirks + form + noise > 0))
    spread = np.sqrt(1 + 2 * 0.2**2 + 2 * 0.04**2)
    return *sides, special.ndtr((1.5 + gain) / spread) - special.ndtr(1.5 / spread)


@pytest.mark.parametrize("gain", [0, 0.15])
@pytest.mark.parametrize(
    "seeds",
    [(range(3), range(3)), (range(3), range(3, 6)), (range(5), range(2, 7)), (range(3), range(10))],
)
def test_the_interval_covers_the_truth(seeds, gain):
    random, hits = np.random.default_rng(0), []
    for _ in range(400):
        base, candidate, truth = simulate(random, *seeds, gain)
        low, high = estimate(base, candidate).interval()
        hits.append(low <= truth <= high)
    assert 0.935 <= np.mean(hits) < 0.995


@given(
    st.integers(0, 999),
    st.integers(1, 6),
    st.integers(1, 6),
    st.integers(0, 6),
    st.integers(1, 300),
)
def test_swapping_the_sides_mirrors_the_answer(seed, one, two, start, examples):
    base, candidate, _ = simulate(
        np.random.default_rng(seed), range(one), range(start, start + two), 0.3, examples
    )
    there, back = estimate(base, candidate), estimate(candidate, base)
    assert there.interval() == pytest.approx([-end for end in reversed(back.interval())])
    assert back.verdict() == {"better": "worse", "worse": "better"}.get(
        there.verdict(), there.verdict()
    )


@pytest.mark.parametrize(
    ("start", "test"),
    [(0, stats.ttest_rel), (5, lambda a, b: stats.ttest_ind(a, b, equal_var=False))],
)
def test_with_seed_noise_alone_it_is_students_or_welchs_interval(start, test):
    class Scores(Predictions):
        correct = property(lambda self: self.predicted)

    one, two = np.random.default_rng(0).uniform(0.8, 0.9, (2, 5))
    sides = (
        Scores(list(range(s, s + 5)), np.tile(a[:, None], 10**5), np.zeros(10**5))
        for s, a in ((0, one), (start, two))
    )
    assert estimate(*sides).interval() == pytest.approx(
        tuple(test(two, one).confidence_interval()), abs=1e-6
    )


@pytest.mark.parametrize(
    ("difference", "deviation", "verdict"),
    [
        (0.01, 0.002, "better"),
        (-0.01, 0.002, "worse"),
        (0.001, 0.0002, "equivalent"),
        (0.001, 0.002, "inconclusive"),
    ],
)
def test_verdicts(difference, deviation, verdict):
    assert Estimate(difference, deviation**2, 100, 0, 5).verdict() == verdict


def test_more_seeds_are_advised_only_where_they_can_help():
    assert 5 < Estimate(0.003, 0.002**2, 8, 0, 5).seeds_to_settle() < 15
    assert Estimate(0.003, 0.002**2, 8, 0.0018**2, 5).seeds_to_settle() is None


def test_agreement_on_a_few_examples_proves_little():
    perfect = side([0, 1], np.ones((2, 20), bool))
    assert estimate(perfect, perfect).verdict() == "inconclusive"


def test_classes_move_rarely_by_chance_and_surely_by_cause():
    random, labels = np.random.default_rng(0), np.arange(1500) % 10
    pairs = [simulate(random, range(5), range(5, 10))[:2] for _ in range(100)]
    assert sum(bool(moved_classes(*pair)) for pair in pairs) <= 5
    base, candidate = pairs[0]
    candidate.predicted[:, np.flatnonzero(labels == 7)[:50]] = 0
    assert list(moved_classes(base, candidate)) == [7]
