"""Three-way decisions: the classes in which to accept an outcome, to defer, and to reject it."""

import numbers
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.bayes.evidence import class_columns
from gpuctx.bayes.ratios import probability
from gpuctx.bayes.sets import Sets
from gpuctx.errors import InputError
from gpuctx.results.table import Column, RowNumbers, Table, remade_by
from gpuctx.roughsets.discernibility import classes_of
from gpuctx.runtime.backend import to_host
from gpuctx.runtime.fallback import falls_back
from gpuctx.summaries.counts.partition import Partition, partition

REGIONS = "negative", "boundary", "positive"
ACTIONS = "reject", "defer", "accept"


@falls_back
def regions(
    context: Any,
    outcome: Any,
    *,
    attributes: str | Sequence[str] | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    losses: Any = None,
) -> Table:
    """Return the table of `evidence`, with each class's `region` and `action`.

    A class is positive (accept) where the outcome's probability is at least `alpha`, negative
    (reject) where it is at most `beta`, and otherwise boundary (defer). By default the positive
    classes are the lower approximation, and with the boundary they are the upper one.

    Args:
        losses: In place of the thresholds: the losses of accepting, deferring and rejecting when
            the outcome holds, and then when it does not. Six numbers, or two rows of three.
    """
    if losses is not None:
        if (alpha, beta) != (1, 0):
            raise InputError("give either losses or the thresholds alpha and beta, not both")
        alpha, beta = _thresholds(losses)
    for name, value in ("alpha", alpha), ("beta", beta):
        if not (isinstance(value, numbers.Real) and 0 <= float(value) <= 1):
            raise InputError(f"{name} must be a probability, from 0 to 1, not {value!r}")
    alpha, beta = float(alpha), float(beta)
    if beta >= alpha:
        advice = "lower the losses of deferring, which never pays" if losses is not None else ""
        raise InputError(
            f"beta ({beta:.4g}) must be below alpha ({alpha:.4g}); "
            f"{advice or 'accept from alpha up, and reject from beta down'}"
        )
    return _regions(classes_of(context, attributes), outcome, alpha, beta)


def region_of(probabilities: np.ndarray, alpha: float = 1.0, beta: float = 0.0) -> np.ndarray:
    """Return the position in `REGIONS` of each class, given its probability of the outcome."""
    return np.asarray((probabilities > beta).astype(np.int8) + (probabilities >= alpha))


def _regions(classes: Partition, outcome: Any, alpha: float, beta: float) -> Table:
    sets = Sets.of(classes, classes.tally.counts, classes.events.find(outcome))

    def named(names: Sequence[str]) -> Column:
        def compute(rows: RowNumbers) -> pa.Array:
            shares = to_host(sets.column(probability)(rows))
            return pa.array(names).take(region_of(shares, alpha, beta))

        return compute

    note = f"Accept at a probability of {alpha:.4g} or more, and reject at {beta:.4g} or less."
    decided = {"region": named(REGIONS), "action": named(ACTIONS)}
    table = sets.table(class_columns(sets), decided, notes=[note])
    return remade_by(table, lambda: _regions(partition(classes), outcome, alpha, beta))


def _thresholds(losses: Any) -> tuple[float, float]:
    """Return the probabilities at which accepting, and rejecting, cost as much as deferring."""
    try:
        given = np.asarray(losses, float)
        # As they are written, so that a class exactly on a threshold is not lost to rounding.
        exact = [Fraction(str(loss)) for loss in given.reshape(-1).tolist()]
    except (TypeError, ValueError):
        given = np.zeros(0)
    if given.shape not in ((6,), (2, 3)):
        raise InputError(
            "losses must be six finite numbers: those of accepting, deferring and rejecting "
            "when the outcome holds, and then when it does not"
        )
    accept, defer, reject, wrong_accept, wrong_defer, right_reject = exact
    if not (accept <= defer < reject and right_reject <= wrong_defer < wrong_accept):
        raise InputError(
            "the losses must be in order: accept ≤ defer < reject when the outcome holds, "
            "and accept > defer ≥ reject when it does not"
        )
    over, under = wrong_accept - wrong_defer, wrong_defer - right_reject
    return float(over / (over + defer - accept)), float(under / (under + reject - defer))
