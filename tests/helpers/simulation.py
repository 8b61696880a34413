"""Simulate two recipes' predictions on one sample of examples, with a known true difference."""

import numpy as np
from scipy import special

from pipeline.verdict.predictions import Predictions

CLASSES = 10


def from_correct(seeds, correct, labels=None):
    """Make predictions that are right wherever `correct` is true."""
    if labels is None:
        labels = np.arange(correct.shape[1]) % CLASSES
    return Predictions(list(seeds), np.where(correct, labels, (labels + 1) % CLASSES), labels)


def simulate(random, base_seeds, candidate_seeds, examples, gain=0.0, quirks=0.2, luck=0.04):
    """A seed gets an example right if the sum of these is above zero:

    - the recipe's skill, which is higher by `gain` for the candidate;
    - the example's ease, and how it suits the recipe (`quirks`: 0 for one recipe on both sides);
    - the seed's luck, of which half is shared by equal seeds of the two recipes;
    - noise for each seed and example.
    """
    noise, skills = 0.3, (1.5, 1.5 + gain)
    ease = random.normal(0, 1, examples)
    shared_luck = random.normal(0, luck, 1 + max(*base_seeds, *candidate_seeds))
    sides = []
    for seeds, skill in zip((list(base_seeds), list(candidate_seeds)), skills, strict=True):
        by_example = ease + random.normal(0, quirks, examples)
        by_seed = shared_luck[seeds] + random.normal(0, luck, len(seeds))
        total = (
            skill + by_example + by_seed[:, None] + random.normal(0, noise, (len(seeds), examples))
        )
        sides.append(from_correct(seeds, total > 0))
    spread = np.sqrt(1 + quirks**2 + 2 * luck**2 + noise**2)
    accuracies = special.ndtr(np.array(skills) / spread)
    return *sides, accuracies[1] - accuracies[0]
