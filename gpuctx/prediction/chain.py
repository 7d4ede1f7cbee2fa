"""A chain of attributes, each of which refines the classes of those before it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpuctx.encoding.levels import Levels
from gpuctx.prediction.folds import Folds
from gpuctx.runtime.backend import Array, place_of, to_host
from gpuctx.selection.grouping import Grouping
from gpuctx.selection.scores import SMOOTHING


def shrunk(counts: np.ndarray, towards: np.ndarray, smoothing: float) -> np.ndarray:
    """Return each row of counts as probabilities, drawn towards others by so many objects."""
    sizes = counts @ np.ones(counts.shape[1])
    return np.asarray((counts + smoothing * towards) / (sizes + smoothing)[:, None])


@dataclass(frozen=True)
class Link:
    """The classes by one attribute and all those before it."""

    name: str
    levels: Levels
    cells: np.ndarray  # of each class, in rising order: its parent × (levels + 1) + its code
    probabilities: np.ndarray  # classes × decision values

    def find(self, parents: Array, codes: Array) -> Array:
        """Return each row's class, or -1 if it has none here or had none before."""
        place = place_of(codes)
        xp, cells = place.xp, place.put(self.cells)
        wanted = parents * (len(self.levels) + 1) + codes
        found = xp.searchsorted(cells[:-1], wanted)
        return xp.where(xp.take(cells, found) == wanted, found, -1)


def links(
    rows: Grouping,
    columns: Sequence[int],
    priors: np.ndarray,
    sample: np.ndarray,
    folds: Folds,
    sample_priors: np.ndarray,
) -> Iterator[tuple[Link, np.ndarray]]:
    """Yield each link, with the out-of-fold probabilities that it gives the sampled rows."""
    xp, put = rows.place.xp, rows.place.put
    above = priors[None, :]
    left_out = priors[None, :]
    numbers = np.zeros(1, int)
    held = sample_priors
    for column in columns:
        finer, levels = rows.split(column), rows.keys.levels[column]
        counts = np.ascontiguousarray(to_host(finer.counts()))
        parents = to_host(xp.take(rows.labels, finer.firsts))
        smoothing, left_out = best_smoothing(counts, left_out[parents])
        above = shrunk(counts, above[parents], smoothing)
        groups = to_host(xp.take(finer.labels, put(sample)))
        held = shrunk(folds.without_own(counts, groups), held, smoothing)
        codes = to_host(rows.keys.take(finer.firsts).codes(column))
        cells = numbers[parents] * (len(levels) + 1) + codes
        order = np.argsort(cells)
        yield Link(rows.keys.names[column], levels, cells[order], above[order]), held
        rows, numbers = finer, np.argsort(order)


def best_smoothing(
    counts: np.ndarray, towards: np.ndarray, choices: np.ndarray = SMOOTHING
) -> tuple[float, np.ndarray]:
    """Return the smoothing that best predicts an object left out, and each cell's prediction."""
    sizes, occurring = counts.sum(axis=1, keepdims=True), counts > 0
    hits, others = counts[occurring], np.broadcast_to(sizes, counts.shape)[occurring] - 1
    prior = np.broadcast_to(towards, counts.shape)[occurring]
    scores = [hits @ np.log((hits - 1 + a * prior) / (others + a)) for a in choices]
    best = float(choices[np.argmax(scores)])
    return best, ((counts - 1).clip(0) + best * towards) / (sizes - 1 + best)
