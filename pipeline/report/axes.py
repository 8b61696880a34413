"""Choose a chart axis's ticks, and place values on it."""

import numpy as np

from pipeline.files import Array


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


def place(values: Array | float, axis: Array, start: float, end: float) -> Array:
    """Return the values' positions on an axis whose ticks run from `start` to `end`."""
    return np.asarray(np.interp(values, (axis[0], axis[-1]), (start, end)))
