"""The dependency γ, and the core."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuctx.names import find_names
from gpuctx.roughsets.discernibility import Discerning, classes_of
from gpuctx.runtime.backend import to_hosts
from gpuctx.runtime.fallback import falls_back
from gpuctx.selection.grouping import Grouping
from gpuctx.summaries.counts.indicator import row_sums
from gpuctx.summaries.counts.partition import Partition

EXACT_DRAWS = 2**22


@falls_back
def dependency(context: Any, attributes: str | Sequence[str] | None = None) -> float:
    """Return γ: the share of objects whose class, by these attributes, has a single decision.

    With no decision, it is the share whose class is the same as by all the attributes.
    """
    if getattr(context, "decisions", ()):
        return dependency_of(classes_of(context, attributes))
    classes = classes_of(context)
    if attributes is None:
        return 1.0
    columns = find_names(attributes, classes.attributes, "attribute")
    return Grouping.of(classes).consistent(columns) / classes.count


def dependency_of(classes: Partition) -> float:
    xp, counts = classes.place.xp, classes.tally.counts
    return int(xp.sum(xp.where(row_sums(counts)[None, :] == counts.T, counts.T, 0))) / classes.count


def shuffled_dependency(classes: Partition) -> float:
    """Return γ averaged over every way to shuffle the decisions among the objects."""
    totals, count = classes.tally.totals[:, None], classes.count
    sizes, repeats = to_hosts(*classes.place.xp.unique_counts(row_sums(classes.tally.counts)))
    # The chance that a class's draws, without replacement, all have one decision. Past the
    # draws that are worked out, it goes on falling at the rate that it has so far.
    drawn = np.arange(min(int(sizes.max()), EXACT_DRAWS // len(totals) + 1))
    runs = np.cumprod((totals - drawn).clip(0) / (count - drawn), axis=1)
    exact = np.minimum(sizes, len(drawn))
    chances = (runs[:, exact - 1] ** (sizes / exact)).sum(axis=0)
    return min(1.0, float(chances @ (sizes * repeats)) / count)


@falls_back
def core(context: Any) -> tuple[str, ...]:
    """Return the attributes that every reduct has, in column order."""
    classes = classes_of(context)
    found = Discerning.of(classes).losses(range(len(classes.attributes)))
    return tuple(classes.attributes[column] for column in found)


def significances(classes: Partition) -> np.ndarray:
    """Return how much γ falls without each attribute. It is above 0 for the core alone."""
    every = range(len(classes.attributes))
    losses = Discerning.of(classes).losses(every)
    return np.array([losses.get(column, 0) / classes.count for column in every])
