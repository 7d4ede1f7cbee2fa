"""Out-of-fold counts: what is known of an object's group without the fold that the object is in."""

from dataclasses import dataclass

import numpy as np

from gpuctx.defaults import FOLDS
from gpuctx.runtime.backend import to_host
from gpuctx.selection.grouping import Grouping


@dataclass(frozen=True)
class Folds:
    """Objects on the host, each with its decision value and its fold."""

    values: np.ndarray
    folds: np.ndarray
    count: int = FOLDS
    repeats: np.ndarray | None = None  # if each entry stands for several that are alike

    @classmethod
    def of(cls, values: np.ndarray, seed: int | None = 0, count: int = FOLDS) -> "Folds":
        """Deal the objects of each decision value evenly, in a seeded order."""
        shuffled = np.random.default_rng(seed).permutation(len(values))
        folds = np.empty(len(values), np.int64)
        folds[shuffled[np.argsort(values[shuffled], kind="stable")]] = (
            np.arange(len(values)) % count
        )
        return cls(values, folds, count)

    def without_own(self, counts: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        """Return each object's row of the counts by group and value, less the part in its fold."""
        groups = np.zeros_like(self.folds) if groups is None else groups
        cells, size = groups * np.int64(self.count) + self.folds, counts.shape[1]
        if len(counts) * self.count > len(cells):
            cells = np.unique(cells, return_inverse=True)[1]
        own = np.bincount(
            cells * size + self.values, self.repeats, minlength=(cells.max() + 1) * size
        )
        return np.asarray(counts.take(groups, axis=0) - own.reshape(-1, size).take(cells, axis=0))


def sampled(rows: Grouping, totals: np.ndarray, most: int) -> tuple[np.ndarray, Folds, np.ndarray]:
    """Return about `most` objects, or all if there are fewer: their rows, folds and weights.

    A rare decision value gets more than its share of the sample, and less weight to match.
    """
    generator, xp = np.random.default_rng(0), rows.place.xp
    shares = np.maximum(totals / totals.sum(), 1 / len(totals))
    sizes = np.minimum(totals, np.ceil(most * shares).astype(np.int64))
    # The rows are in the order of their values. One object is drawn from each equal stretch.
    edges = [
        start + np.arange(size) * (total // size) + np.arange(size) * (total % size) // size
        for start, total, size in zip(np.cumsum(totals) - totals, totals, sizes, strict=True)
        if size
    ]
    starts = np.concatenate([*edges, [totals.sum()]])
    objects = rows.place.put(generator.integers(starts[:-1], starts[1:]))
    chosen = to_host(xp.searchsorted(xp.cumulative_sum(rows.weights), objects, side="right"))
    values = np.repeat(np.arange(len(totals)), sizes)
    weights = (totals / sizes.clip(1))[values]
    folds = Folds.of(values).folds
    _, firsts, repeats = np.unique(chosen * FOLDS + folds, return_index=True, return_counts=True)
    alike = Folds(values[firsts], folds[firsts], FOLDS, repeats)
    return chosen[firsts], alike, weights[firsts] * repeats / weights.min()
