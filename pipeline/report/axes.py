"""Choose a chart axis's ticks, and place values on it."""

import numpy as np

from pipeline.files import Array

Ticks = list[tuple[float, str]]  # each one's position and label


def ticks(low: float, high: float) -> Array:
    if high > low:
        rough_step = (high - low) / 5
    elif high:
        rough_step = abs(high) / 50
    else:
        rough_step = 1
    power = 10 ** np.floor(np.log10(rough_step))
    step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough_step * 0.999)
    first = np.floor(low / step)
    last = max(first + 1, np.ceil(high / step - 1e-9))
    return np.asarray(step * np.arange(first, last + 1))


def place(value: float, axis: Array) -> float:
    """Return the value's position between the first tick and the last, as a percentage."""
    return round(float(100 * (value - axis[0]) / (axis[-1] - axis[0])), 2)
