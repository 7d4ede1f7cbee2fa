"""The sufficiency and necessity ratios of evidence E for an outcome d, and the odds theorem."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuctx.errors import InputError
from gpuctx.runtime.backend import HOST, Array, is_array, namespace, place_of
from gpuctx.runtime.fallback import falls_back


@dataclass(frozen=True)
class Contingency:
    """Counts of objects, as float64 arrays that broadcast together."""

    support: Array  # with E
    hits: Array  # with E and d
    positives: Array  # with d
    total: float

    @property
    def misses(self) -> Array:
        return self.support - self.hits

    @property
    def negatives(self) -> Array:
        return self.total - self.positives


def divide(numerator: Array, denominator: Array) -> Array:
    """Divide so that x/0 is infinity and 0/0 is NaN, with no warning."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return numerator / denominator


def sufficiency(table: Contingency) -> Array:
    """Return LS = P(E|d) / P(E|¬d)."""
    return divide(table.hits * table.negatives, table.misses * table.positives)


def necessity(table: Contingency) -> Array:
    """Return LN = P(¬E|d) / P(¬E|¬d)."""
    return divide(
        (table.positives - table.hits) * table.negatives,
        (table.negatives - table.misses) * table.positives,
    )


def odds_ratio(table: Contingency) -> Array:
    """Return LS / LN."""
    return divide(
        table.hits * (table.negatives - table.misses), table.misses * (table.positives - table.hits)
    )


def log_sufficiency(table: Contingency) -> Array:
    return _log(sufficiency(table))


def log_necessity(table: Contingency) -> Array:
    return _log(necessity(table))


def contrast(table: Contingency) -> Array:
    return _log(odds_ratio(table))


def _log(ratio: Array) -> Array:
    """Return a logarithm, which is minus infinity at 0, with no warning."""
    with np.errstate(divide="ignore"):
        return namespace(ratio).log(ratio)


def probability(table: Contingency) -> Array:
    """Return P(d|E)."""
    return divide(table.hits, table.support)


def probability_if_absent(table: Contingency) -> Array:
    """Return P(d|¬E)."""
    return divide(table.positives - table.hits, table.total - table.support)


def information(table: Contingency) -> Array:
    """Return support × KL(P(d|E) ‖ P(d)), in nats."""
    xp = namespace(table.hits)

    def term(observed: Array, overall: Array) -> Array:
        lift = divide(observed * table.total, table.support * overall)
        return observed * xp.log(xp.where(observed > 0, lift, 1.0))

    total = term(table.hits, table.positives) + term(table.misses, table.negatives)
    return xp.where(total > 0, total, 0.0)


def update(prior: Array, ratio: Array) -> Array:
    """Return the probability whose odds are `ratio` times those of `prior`."""
    xp = namespace(ratio)
    with np.errstate(invalid="ignore"):
        weighted = ratio * prior
    return xp.where(xp.isinf(weighted), 1.0, divide(weighted, weighted + (1 - prior)))


@falls_back
def posterior(prior: Any, ratio: Any) -> Any:
    """Return the probability after evidence with this likelihood ratio: O(d|E) = ratio · O(d).

    Each argument is a number or an array. Certainty against certainty, such as a prior of 0
    with an infinite ratio, gives NaN.
    """
    places = [place_of(value) for value in (ratio, prior) if is_array(value)]
    place = next((found for found in places if found != HOST), HOST)
    xp = place.xp
    try:
        given = [value if is_array(value) else np.asarray(value, float) for value in (prior, ratio)]
        prior, ratio = (xp.astype(place.put(value), xp.float64) for value in given)
        np.broadcast_shapes(prior.shape, ratio.shape)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the prior and ratio must be numbers of matching shapes: {error}"
        ) from error
    if not xp.all((prior >= 0) & (prior <= 1)):
        raise InputError("a prior must be a probability, from 0 to 1")
    if xp.any(ratio < 0):
        raise InputError("a likelihood ratio cannot be negative")
    result = update(prior, ratio)
    return float(result) if place == HOST and not result.ndim else result
