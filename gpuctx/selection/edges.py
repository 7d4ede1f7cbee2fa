"""Where a column's fine bins meet, going by a sorted sample of its numbers.

Most bins hold equal shares. Towards each end they hold fewer and fewer, and some lie past the
sample's ends, so that a rare tail can be cut off. Each edge is the roundest number in its
neighbourhood, so that a threshold such as 0.3 or 40 is one.
"""

import numpy as np

TAIL_RANKS = np.array([0, 1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 112])  # from each end
TAIL_LENGTH = 16  # ranks, whose spread is the unit of what lies beyond
BEYOND = np.array([0.1, 0.2, 0.4, 0.8, 1.6, 4, 16, 256])
HEAP_SHARES = 3  # a number that fills so many shares gets a bin to itself
HEAP_MARGIN = 0.001  # of the way down to the next number of the sample, which that bin reaches


def fine_edges(numbers: np.ndarray, by_weight: np.ndarray, bins: int) -> np.ndarray:
    """Return the edges of at most so many bins.

    Both samples are finite and sorted. The second is drawn in step with the rows' weights.
    """
    shares = bins - 1 - 2 * (len(TAIL_RANKS) + len(BEYOND))
    ranks, (low, high) = TAIL_RANKS[len(numbers) > TAIL_RANKS], numbers[[0, -1]]
    inner = min(TAIL_LENGTH, len(numbers) - 1)
    bulk = by_weight[np.arange(1, shares + 1) * len(by_weight) // (shares + 1)]
    heaps = np.unique(bulk[HEAP_SHARES - 1 :][bulk[HEAP_SHARES - 1 :] == bulk[: 1 - HEAP_SHARES]])
    with np.errstate(all="ignore"):  # what overflows is left out
        # An end that is a heap has no spread of its own, and takes that of the whole.
        below, above = (
            spread or high - low for spread in (numbers[inner] - low, high - numbers[-1 - inner])
        )
        points = [
            low - below * BEYOND,
            numbers[ranks],
            bulk,
            numbers[-1 - ranks],
            high + above * BEYOND,
        ]
        edges = _near(np.unique(np.concatenate(points)), heaps)
        before = numbers[(np.searchsorted(numbers, heaps) - 1).clip(0)]
        just_below = roundest(heaps - (heaps - before) * HEAP_MARGIN, heaps)
        edges = np.concatenate([edges, just_below, heaps])
    if (numbers == np.floor(numbers)).all():
        edges = np.floor(edges)
    return np.unique(edges[np.isfinite(edges)] + 0.0)


def _near(points: np.ndarray, passed_over: np.ndarray) -> np.ndarray:
    """Return the roundest number that is nearer to each point than to any other."""
    borders = np.concatenate([points[:1], points[:-1] / 2 + points[1:] / 2, points[-1:]])
    edges = roundest(borders[:-1], borders[1:])
    return np.asarray(np.where(np.isnan(edges), points, edges)[~np.isin(points, passed_over)])


def roundest(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Return a number of the fewest digits in each range `low <= number < high`, or else NaN."""
    exponents, middles = np.floor(np.log10(highs - lows)), lows / 2 + highs / 2
    found = np.full(len(lows), np.nan)
    for unit in 1, 5, 10:  # times a power of ten, of which each range holds a multiple
        multiples = np.ceil(middles / (unit * 10**exponents) - 0.5) * unit  # a tie goes down
        # A negative power of ten is inexact, so divide by the positive one.
        numbers = np.where(exponents < 0, multiples / 10**-exponents, multiples * 10**exponents)
        found = np.where((lows <= numbers) & (numbers < highs), numbers, found)
    return found
