"""Could rounding alone have turned the retrained result into the recorded one?

Nothing here trusts what the record says of its machine. How far rounding can move this recipe is
measured, by a second retraining with a nudged learning rate.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import bdtrc, stdtrit

from pipeline.data.dataset import SCORED
from pipeline.files import Array
from pipeline.report.phrases import score_name
from pipeline.results import earlier
from pipeline.results.result import Result
from pipeline.verdict import gate, interval
from pipeline.verdict.predictions import METRICS, Metric, Predictions

MAX_FIRST_LOSS_GAP = 0.005  # as a share of the loss. Rounding has not yet had time to grow

# A result within all of these is close enough to need no second retraining.
CLOSE_SEED_GAP = 0.002
CLOSE_MEAN_GAP = 0.001
CLOSE_LOSS_GAP = 0.05  # as a share of the loss
CLOSE_CHANGED_PREDICTIONS = 0.01

NUDGE = 1e-4  # as a share of the learning rate: a thousand times float32's rounding
MIN_NUDGED_SEEDS = 5

# A recipe is stable if the nudge changes no seed by more than these.
STABLE_CHANGED_PREDICTIONS = 0.001
STABLE_LOSS_GAP = 0.002  # as a share of the loss

# These limits apply to the recipes that are not stable.
ALPHA = 0.005  # for all the seeds of one score together
MAX_FIXED_SHARE = 0.85  # of the examples that rounding fixes or breaks
ONE_SIDED_ALPHA = 1e-4
BAD_LUCK_FACTOR = 4  # a seed can fall much further below the others than it can rise above them


def nudged_params(params: dict[str, Any]) -> dict[str, Any]:
    return params | {
        "train.learning_rate": params["train.learning_rate"] * (1 + NUDGE),
        "train.seeds": max(params["train.seeds"], MIN_NUDGED_SEEDS),
    }


def faults(recorded: Result, retrained: Result, train_nudged: Callable[[], Result]) -> list[str]:
    """Return what rounding cannot explain. `train_nudged` is called only if it is needed."""
    reasons = list(_first_loss_faults(recorded, retrained))
    if reasons:
        return reasons
    if recorded.weights == retrained.weights:
        return list(_same_weights_faults(recorded, retrained))
    if all(_is_close(recorded, retrained, split) for split in SCORED):
        return []

    nudged = train_nudged()
    is_stable = all(_is_stable(retrained, nudged, split) for split in SCORED)
    for split in SCORED:
        old, new, other = (result.predictions(split) for result in (recorded, retrained, nudged))
        if is_stable:
            reasons += _stable_faults(split, old, new)
        else:
            reasons += _one_sided_faults(split, old, new, other)
        for metric in METRICS:
            reasons += _score_faults(score_name(metric, split), metric, old, new, other)
        reasons += _loss_faults(split, recorded, retrained, nudged)
    return reasons


def _first_loss_faults(recorded: Result, retrained: Result) -> Iterator[str]:
    if not earlier.records_first_losses(recorded.format):
        return
    for seed, losses in retrained.first_losses.items():
        claimed = recorded.first_losses.get(seed, [])
        same_count = len(claimed) == len(losses)
        if not same_count or not np.allclose(claimed, losses, rtol=MAX_FIRST_LOSS_GAP, atol=1e-4):
            yield f"The first losses of seed {seed} are recorded as {claimed}, but are {losses}."


def _same_weights_faults(recorded: Result, retrained: Result) -> Iterator[str]:
    for split in SCORED:
        changed = _changed_shares(recorded.predictions(split), retrained.predictions(split))
        if changed.any():
            yield f"The weights are the same, yet {changed.max():.2%} of {split} answers differ."
        if not np.allclose(recorded.losses[split], retrained.losses[split], rtol=1e-4, atol=1e-5):
            yield f"The weights are the same, but the {split} losses differ."


def _is_close(recorded: Result, retrained: Result, split: str) -> bool:
    old, new = recorded.predictions(split), retrained.predictions(split)
    gaps = np.array([old.scores(metric) - new.scores(metric) for metric in METRICS])
    return bool(
        np.abs(gaps).max() <= CLOSE_SEED_GAP
        and np.abs(gaps.mean(axis=1)).max() <= CLOSE_MEAN_GAP
        and _changed_shares(old, new).max() <= CLOSE_CHANGED_PREDICTIONS
        and np.allclose(recorded.losses[split], retrained.losses[split], rtol=CLOSE_LOSS_GAP)
    )


def _is_stable(retrained: Result, nudged: Result, split: str) -> bool:
    new = retrained.predictions(split)
    changed = _changed_shares(new, nudged.predictions(split).of_seeds(new.seeds))
    losses = retrained.losses[split]
    return bool(
        changed.max() <= STABLE_CHANGED_PREDICTIONS
        and np.allclose(losses, nudged.losses[split][: len(losses)], rtol=STABLE_LOSS_GAP)
    )


def _stable_faults(split: str, old: Predictions, new: Predictions) -> Iterator[str]:
    """If the nudge could not change the predictions, then rounding cannot either."""
    allowed = max(CLOSE_SEED_GAP, 2 / len(new.labels))
    for seed, changed in zip(old.seeds, _changed_shares(old, new), strict=True):
        if changed > allowed:
            yield (
                f"{changed:.2%} of seed {seed}'s {split} predictions differ from the retrained "
                f"ones. This recipe is stable, so rounding explains {allowed:.2%} at most."
            )


def _one_sided_faults(
    split: str, old: Predictions, new: Predictions, nudged: Predictions
) -> Iterator[str]:
    """Rounding breaks examples as well as fixing them, unless it saves a seed from collapse."""
    runs = np.concatenate([new.predicted, nudged.predicted])
    if gate.collapsed_seeds(Predictions(list(range(len(runs))), runs, new.labels), "accuracy"):
        return
    fixed_counts = (old.correct & ~new.correct).sum(axis=1)
    broken_counts = (~old.correct & new.correct).sum(axis=1)
    for seed, fixed, broken in zip(old.seeds, fixed_counts, broken_counts, strict=True):
        chance = bdtrc(fixed - 1, fixed + broken, MAX_FIXED_SHARE) if fixed else 1
        if chance < ONE_SIDED_ALPHA:
            yield (
                f"Against its retraining, seed {seed} has {fixed} {split} examples fixed and "
                f"{broken} broken. Rounding is not so one-sided."
            )


def _score_faults(
    name: str, metric: Metric, old: Predictions, new: Predictions, nudged: Predictions
) -> Iterator[str]:
    """At worst, rounding is like a change of seed. So each score must lie among other seeds'."""
    recorded, retrained = old.scores(metric), new.scores(metric)
    pool = np.concatenate([retrained, nudged.scores(metric)])
    # A few runs can agree by chance, so never take less than their disagreements imply.
    first, second = (nudged.of_seeds([seed]) for seed in nudged.seeds[:2])
    least_std = (interval.estimate(first, second, metric).example_variance / 2) ** 0.5
    std = max(pool.std(ddof=1), least_std)

    low, high = _range_of(pool, std, seeds=1, tries=len(recorded))
    for seed, score, twin in zip(old.seeds, recorded, retrained, strict=True):
        if not low <= score <= high and abs(score - twin) > CLOSE_SEED_GAP:
            yield (
                f"Seed {seed}'s {name} is recorded as {score:.2%}, but the retrained seeds allow "
                f"{max(0, low):.2%} to {min(1, high):.2%}."
            )
    _, highest_mean = _range_of(pool, std, seeds=len(recorded), tries=1)
    if recorded.mean() > max(highest_mean, retrained.mean() + CLOSE_MEAN_GAP):
        yield (
            f"The mean {name} is recorded as {recorded.mean():.2%}, but the retrained seeds allow "
            f"at most {highest_mean:.2%}."
        )


def _loss_faults(split: str, recorded: Result, retrained: Result, nudged: Result) -> Iterator[str]:
    def goodness(losses: list[float]) -> Array:
        return np.asarray(-np.log(np.maximum(losses, 1e-6)))

    pool = goodness(retrained.losses[split] + nudged.losses[split])
    std = max(pool.std(ddof=1), CLOSE_LOSS_GAP)
    low, high = _range_of(pool, std, seeds=1, tries=len(recorded.seeds))
    for seed, loss in zip(recorded.seeds, recorded.losses[split], strict=True):
        if not low <= goodness([loss])[0] <= high:
            yield f"Seed {seed}'s {split} loss is recorded as {loss}, unlike any retrained seed's."


def _range_of(pool: Array, std: float, seeds: int, tries: int) -> tuple[float, float]:
    """Return the range in which the mean of this many new seeds could lie, in all the tries."""
    quantile = stdtrit(len(pool) - 1, 1 - ALPHA / tries)
    reach = quantile * std * (1 / seeds + 1 / len(pool)) ** 0.5
    return pool.mean() - BAD_LUCK_FACTOR * reach, pool.mean() + reach


def _changed_shares(one: Predictions, other: Predictions) -> Array:
    return np.asarray((one.predicted != other.predicted).mean(axis=1))
