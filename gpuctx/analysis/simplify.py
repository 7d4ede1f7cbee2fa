"""Dropping redundant attributes without losing the decision."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuctx.context.context import Context, as_context
from gpuctx.defaults import ALLOWED_LOSS
from gpuctx.errors import InputError, listing
from gpuctx.linear.independence import independent_set, null_share
from gpuctx.linear.regression import System
from gpuctx.roughsets.discernibility import Discerning
from gpuctx.roughsets.greedy import additions
from gpuctx.runtime.fallback import falls_back
from gpuctx.selection.preparation import prepare
from gpuctx.selection.scores import TIE, earliest_best
from gpuctx.summaries.counts.partition import Partition
from gpuctx.summaries.moments.comoments import MAX_LEVELS
from gpuctx.summaries.moments.moments import Moments, moments


@dataclass(frozen=True, eq=False)
class Simplification:
    kept: tuple[str, ...]
    dropped: tuple[str, ...]
    restored: tuple[str, ...]
    """Those of `kept` that seemed redundant, but that the decision needs."""
    context: Context
    """The original context, with the kept attributes alone."""
    cuts: dict[str, tuple[float, ...]]
    """Where numbers were cut to measure γ."""
    notes: tuple[str, ...]


@falls_back
def simplify(context: Any, variance: float = 0.95) -> Simplification:
    """Keep attributes that explain this share of the variance, and those that the decision needs.

    Dropped ones are restored until γ and R² are within 0.01 of the whole table's. Ids are dropped.
    """
    context = as_context(context)
    prepared = prepare(context)
    usable = [name for name in context.attributes if name not in prepared.ids]
    if prepared.ids and not usable:
        raise InputError(f"there is nothing to simplify but ids: {listing(prepared.ids, 10)}")
    summary = moments(context.select(usable))
    independent = independent_set(summary, variance)
    kept, notes = list(independent.attributes), list(independent.notes)
    if prepared.ids:
        notes.append(f"Dropped as ids: {listing(prepared.ids, 10)}.")
    # Nothing shows that those too varied to measure are redundant.
    kept += [name for name in usable if name in summary.comoments.omitted]
    first = set(kept)
    if context.decisions:
        kept += _restoring_dependency(prepared.classes.select(usable), kept)
        if summary.comoments.omitted & set(context.decisions):
            notes.append(f"R² was not kept: a decision has over {MAX_LEVELS} labels.")
        else:
            kept += _restoring_fit(summary, kept)
    chosen = tuple(name for name in context.attributes if name in kept)
    return Simplification(
        chosen,
        tuple(name for name in context.attributes if name not in kept),
        tuple(name for name in chosen if name not in first),
        context.select(chosen),
        prepared.classes.cuts,
        tuple(notes),
    )


def _restoring_dependency(classes: Partition, kept: list[str]) -> list[str]:
    test, start = Discerning.of(classes), [classes.attributes.index(name) for name in kept]
    needed = test.rows.consistent(range(len(classes.attributes))) - ALLOWED_LOSS * classes.count
    steps, added = additions(test, start), list[int]()
    while test.rows.consistent(start + added) < needed:
        added += next(steps)
    return [classes.attributes[column] for column in added]


def _restoring_fit(summary: Moments, kept: list[str]) -> list[str]:
    system = System.of(summary)
    among, targets = system.correlations()
    if not targets.shape[1]:
        return []

    def gain(columns: np.ndarray) -> float:
        """Return the R² that some columns add to those already taken out."""
        return float(((whitening(columns).T @ targets[columns]) ** 2).sum() / targets.shape[1])

    def whitening(columns: np.ndarray) -> np.ndarray:
        values, vectors = np.linalg.eigh(among[np.ix_(columns, columns)])
        real = values > null_share(system.width)
        return np.asarray(vectors[:, real] / np.sqrt(values[real]))

    others = [name for name in system.features.attributes if name not in kept]
    others = [name for name in others if name not in summary.comoments.decisions]
    added, taken, missing = [], system.columns_of(kept), gain(np.arange(system.width))
    while (missing := missing - gain(taken)) > ALLOWED_LOSS and others:
        basis = whitening(taken)
        explained = among[:, taken] @ basis
        among = among - explained @ explained.T
        targets = targets - explained @ (basis.T @ targets[taken])
        gains = [gain(system.columns_of([name])) for name in others]
        added.append(others.pop(earliest_best(gains, TIE)))
        taken = system.columns_of(added[-1:])
    return added
