import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

from pipeline.verdict.interval import estimate
from pipeline.verdict.judgement import judge, read_interval
from pipeline.verdict.predictions import METRICS, Predictions
from tests.helpers.simulation import from_correct, simulate


@pytest.mark.slow
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("examples", [100, 1500])
@pytest.mark.parametrize(
    "seeds",
    [(range(3), range(3)), (range(3), range(3, 6)), (range(5), range(2, 7)), (range(3), range(10))],
)
def test_the_interval_covers_the_truth(seeds, examples, metric):
    random, hits = np.random.default_rng(0), []
    for _ in range(1000):
        base, candidate, truth = simulate(random, *seeds, examples, gain=0.15)
        low, high = estimate(base, candidate, metric, paired=True).interval()
        hits.append(low <= truth <= high)
    assert 0.93 <= np.mean(hits) < 0.995


def test_noise_for_each_seed_and_example_is_counted_once():
    random, variances = np.random.default_rng(0), []
    for _ in range(300):
        sides = (from_correct(range(5), random.random((5, 1000)) < 0.9) for _ in range(2))
        change = estimate(*sides)
        variances.append(change.seed_variance + change.example_variance)
    assert np.mean(variances) == pytest.approx(2 * 0.9 * 0.1 / 5000, rel=0.1)


@given(
    seed=st.integers(0, 999),
    counts=st.tuples(st.integers(1, 6), st.integers(1, 6)),
    start=st.integers(0, 6),
    examples=st.integers(1, 300),
    metric=st.sampled_from(METRICS),
)
def test_swapping_the_sides_mirrors_the_interval(seed, counts, start, examples, metric):
    seeds = range(counts[0]), range(start, start + counts[1])
    base, candidate, _ = simulate(np.random.default_rng(seed), *seeds, examples, gain=0.3)
    there, back = (
        judge(base, candidate, metric, paired=True),
        judge(candidate, base, metric, paired=True),
    )
    low, high = back.estimate.interval()
    assert there.estimate.interval() == pytest.approx((-high, -low))
    assert {there.verdict, back.verdict} in ({"better", "worse"}, {there.verdict})


@pytest.mark.parametrize(
    ("paired", "test"),
    [(True, stats.ttest_rel), (False, lambda a, b: stats.ttest_ind(a, b, equal_var=False))],
)
def test_with_seed_noise_alone_it_is_students_or_welchs_interval(paired, test):
    random = np.random.default_rng(0)
    accuracies = random.uniform(0.8, 0.9, (2, 5, 1))
    base, candidate = (from_correct(range(5), random.random((5, 10**5)) < a) for a in accuracies)
    expected = test(candidate.scores(), base.scores()).confidence_interval()
    assert estimate(base, candidate, paired=paired).interval() == pytest.approx(expected, abs=2e-4)


@given(st.integers(0, 999), st.integers(2, 200))
@pytest.mark.filterwarnings("ignore:y_pred contains|A single label")
def test_balanced_accuracy_is_scikit_learns(seed, examples):
    random = np.random.default_rng(seed)
    labels, predicted = random.integers(1, 5, examples) ** 2, random.integers(0, 17, (2, examples))
    scores = Predictions([0, 1], predicted, labels).scores("balanced_accuracy")
    assert scores == pytest.approx([balanced_accuracy_score(labels, row) for row in predicted])


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.006, 0.014, "better"),
        (-0.014, -0.006, "worse"),
        (0.0006, 0.0014, "equivalent"),
        (-0.003, 0.005, "inconclusive"),
    ],
)
def test_verdicts(low, high, verdict):
    assert read_interval(low, high, margin=0.0025) == verdict


def test_more_seeds_are_advised_only_where_they_can_help():
    def advice(examples, **noise):
        sides = simulate(np.random.default_rng(3), range(5), range(5, 10), examples, **noise)[:2]
        judgement = judge(*sides)
        assert judgement.verdict == "inconclusive"
        return judgement.seeds_to_settle()

    assert advice(100_000, quirks=0, luck=0.1) > 5
    assert advice(300, quirks=1, luck=0) is None


def test_agreement_on_a_few_examples_proves_little():
    perfect = from_correct(range(3), np.ones((3, 20), bool))
    assert judge(perfect, perfect).verdict == "inconclusive"


def test_classes_move_rarely_by_chance_and_surely_by_cause():
    random = np.random.default_rng(0)
    pairs = [simulate(random, range(5), range(5, 10), 1500)[:2] for _ in range(100)]
    assert sum(bool(judge(*pair).moved_classes) for pair in pairs) <= 5
    base, candidate = pairs[0]
    candidate.predicted[:, np.flatnonzero(base.labels == 7)[:50]] = 0
    assert list(judge(base, candidate).moved_classes) == [7]
