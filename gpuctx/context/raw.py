"""Numbers that have many values. Packed as their own bits, they are grouped with no levels."""

import functools

import numpy as np
import pyarrow as pa

from gpuctx.context.levels import Levels

PROBED_ROWS = 2048


@functools.cache
def raw_levels(dtype: np.dtype, nominal: bool) -> Levels:
    return Levels(pa.array(np.zeros(0, dtype)), nominal, raw=dtype)


def levels_of_numbers(numbers: np.ndarray, nominal: bool) -> Levels:
    """Return distinct numbers as levels. NaN is missing, and -0.0 is 0.0."""
    with np.errstate(invalid="ignore"):
        return Levels(pa.array(numbers + 0, mask=numbers != numbers), nominal)


def distinct_and_seen_once(numbers: np.ndarray) -> tuple[int, int]:
    """Return how many values some sorted numbers have, and how many of those come only once."""
    steps = np.concatenate([[True], numbers[1:] != numbers[:-1], [True]])[: len(numbers) + 1]
    return int(np.count_nonzero(steps)) - 1, int(np.count_nonzero(steps[1:] & steps[:-1]))
