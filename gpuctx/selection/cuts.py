"""Where to cut a column, given the counts of its distinct numbers in rising order.

A gap is the position of the number that a cut comes after.
"""

import heapq
import math

import numpy as np

from gpuctx.kernels.portable import entropy
from gpuctx.runtime.threads import by_slices
from gpuctx.selection.scores import TIE, earliest_best


def quantile_gaps(counts: np.ndarray, intervals: int) -> list[int]:
    """Return the gaps that come closest to equal shares. No interval is empty."""
    if len(counts) < 2:
        return []
    running = np.cumsum(counts.sum(axis=1))
    shares, below = running[-1] * (np.arange(1, intervals) / intervals), running[:-1]
    nearest = np.searchsorted((below[:-1] + below[1:]) / 2, shares)
    return sorted(set(nearest.tolist()))


def uniform_cuts(numbers: np.ndarray, intervals: int) -> list[float]:
    """Cut the finite range into equal widths, each cut rounded to a thousandth of one."""
    finite = numbers[np.isfinite(numbers)]
    if len(finite) < 2 or not (width := float(finite[-1] / intervals - finite[0] / intervals)):
        return []
    digits = 3 - math.floor(math.log10(width))
    return sorted({round(float(finite[0]) + width * k, digits) for k in range(1, intervals)})


def mdl_gaps(counts: np.ndarray, most: float = math.inf) -> list[int]:
    """Return the gaps of Fayyad and Irani's rule, those that gain most first, up to `most`."""
    running = np.zeros((counts.shape[1], len(counts) + 1))
    np.cumsum(counts.T, axis=1, out=running[:, 1:])
    gaps: list[int] = []
    waiting = _accepted_split(running, 0, len(counts))
    while waiting and len(gaps) < most:
        _, start, middle, stop = heapq.heappop(waiting)
        gaps.append(middle - 1)
        for split in _accepted_split(running, start, middle) + _accepted_split(
            running, middle, stop
        ):
            heapq.heappush(waiting, split)
    return sorted(gaps)


def _accepted_split(
    running: np.ndarray, start: int, stop: int
) -> list[tuple[float, int, int, int]]:
    """Return the best split of some numbers, if it saves more than it takes to describe."""
    whole = running[:, stop] - running[:, start]
    if stop - start < 2 or np.count_nonzero(whole) < 2:
        return []
    ends, before = running[:, start + 1 : stop], float(entropy(whole))

    def gains_at(gaps: slice) -> np.ndarray:
        below = ends[:, gaps] - running[:, start, None]
        return np.asarray(before - entropy(below) - entropy(whole[:, None] - below))

    gains = by_slices(gains_at, ends.T[:, :1])
    best = earliest_best(gains, TIE * before)
    below = ends[:, best] - running[:, start]
    parts = np.column_stack([whole, below, whole - below])
    kinds = np.count_nonzero(parts, axis=0)
    spread = (kinds * entropy(parts) / parts.sum(axis=0)) @ [1, -1, -1]
    cost = math.log(whole.sum() - 1) + math.log(3 ** int(kinds[0]) - 2) - spread
    return [(-gains[best], start, start + 1 + best, stop)] if gains[best] > cost else []


def short_number(low: float, high: float) -> float:
    """Return a number of few digits, near the middle, with `low <= number < high`."""
    if math.isinf(low):
        return 0.0 if high > 0 else min(float(math.floor(high) - 1), math.nextafter(high, low))
    if math.isinf(high):
        return low
    middle = low / 2 + high / 2
    # Between neighbouring whole numbers, the lower reads better than a half.
    if low.is_integer() and high == low + 1:
        return low
    rounded = (float(f"{middle:.{digits}e}") for digits in range(17))
    with np.errstate(over="ignore"):  # nor may it be how a float32 `high` is written
        return next((n for n in rounded if low < n < high != float(np.float32(n))), low)
