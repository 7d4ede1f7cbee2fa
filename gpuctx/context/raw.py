"""Numbers that have many values. Packed as their own bits, they are grouped with no levels."""

import functools

import numpy as np
import pyarrow as pa

from gpuctx.context.levels import LONGEST_RUN, Levels

PROBED_ROWS = 2048


@functools.cache
def raw_levels(dtype: np.dtype, nominal: bool) -> Levels:
    return Levels(pa.array(np.zeros(0, dtype)), nominal, raw=dtype)


def levels_of_numbers(numbers: np.ndarray, nominal: bool) -> Levels:
    """Return distinct numbers as levels. NaN is missing, and -0.0 is 0.0."""
    with np.errstate(invalid="ignore"):
        return Levels(pa.array(numbers + 0, mask=numbers != numbers), nominal)


def is_one_run(numbers: np.ndarray) -> bool:
    """Whether some numbers, in rising order, are whole and close enough to need no search."""
    is_close = not len(numbers) or float(numbers[-1]) < float(numbers[0]) + LONGEST_RUN
    return is_close and bool((numbers == np.floor(numbers)).all())


def has_many_values(sample: np.ndarray, most_seen_once: int) -> bool:
    """Whether a sorted sample shows a column to have many values.

    It does if it has many itself, or if many are seen only once, since as many are then unseen.
    """
    numbers = sample[: np.count_nonzero(sample == sample)]  # NaN sorts last
    if is_one_run(numbers):
        return False
    steps = np.concatenate([[True], numbers[1:] != numbers[:-1], [True]])
    distinct, seen_once = np.count_nonzero(steps) - 1, np.count_nonzero(steps[1:] & steps[:-1])
    return bool(distinct > LONGEST_RUN or seen_once > most_seen_once)
