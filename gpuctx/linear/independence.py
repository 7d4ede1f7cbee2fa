"""Which columns are linear in the others."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuctx.errors import InputError, listing
from gpuctx.linear.covariance import covariance_of
from gpuctx.linear.features import Features, reciprocal
from gpuctx.results.text import printable
from gpuctx.runtime.backend import to_host
from gpuctx.runtime.fallback import falls_back
from gpuctx.selection.scores import TIE, earliest_best
from gpuctx.summaries.moments.moments import Moments, moments

ROUNDING = 1e-13  # for each 32 columns: a smaller share of a column's variance is no variance
WEAKEST_PIVOT = 0.01  # as a share of the strongest: weaker ones wait, or rounding would grow
NEGLIGIBLE = 1e-8  # in standard deviations


@dataclass(frozen=True)
class Formula:
    """A column's least-squares fit on others. Coefficients that are 0 are left out."""

    column: str
    intercept: float
    coefficients: Mapping[str, float]
    r_squared: float

    def __str__(self) -> str:
        terms = [(value, f"·{_bracketed(name)}") for name, value in self.coefficients.items()]
        terms += [(self.intercept, "")] if self.intercept or not terms else []
        sum_ = " ".join(
            f"{'-' if value < 0 else '+'} " + f"{abs(value):.6g}{name}".removeprefix("1·")
            for value, name in terms
        )
        relation = "=" if self.r_squared == 1 else "≈"
        return printable(f"{_bracketed(self.column)} {relation} {sum_.removeprefix('+ ')}")


def _bracketed(column: str) -> str:
    return f"[{column}]" if "=" in column else column


@dataclass(frozen=True, eq=False, repr=False)
class IndependentSet:
    rank: int
    kept: tuple[str, ...]
    dropped: tuple[str, ...]
    formulas: Mapping[str, Formula]
    """For each dropped column, its fit on those kept."""
    explained: float
    """The share of the standardised variance that the kept columns explain."""
    attributes: tuple[str, ...]
    """The attributes that the kept columns belong to."""
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        kept = printable(f"rank {self.rank:,}; {listing(self.kept)} explain {self.explained:.1%}")
        return "\n".join([kept, *map(str, list(self.formulas.values())[:20])])


@falls_back
def independent_set(data: Any, variance: float | None = None) -> IndependentSet:
    """Return the rank of the centred columns, a maximal independent set, and the others' formulas.

    Earlier columns are kept before later ones. With `variance`, columns are instead taken
    greedily until they explain that share of the total, after standardising as PCA does.
    """
    is_share = isinstance(variance, numbers.Real) and 0 < float(variance) <= 1
    if variance is not None and not is_share:
        raise InputError(f"variance must be a share above 0 and up to 1, not {variance!r}")
    return independent_set_of(moments(data, decisions=False), variance)


def null_share(columns: int) -> float:
    return ROUNDING * max(1.0, columns / 32)


def independent_set_of(
    summary: Moments, variance: float | None, least: float = 0
) -> IndependentSet:
    """A column counts as dependent when the others leave under `least` of its variance.

    If that is above 0, formulas leave out the terms that are smaller than their own error.
    """
    features, covariance, variances = covariance_of(summary)
    rough, least = least > 0, max(least, null_share(len(variances)))
    scales = features.standard_scales(variances) * (variances > 0)
    matrix = to_host(covariance) * scales[:, None] * scales
    kept, factor = _pivoted_cholesky(matrix, None, least)
    rank = len(kept)
    if variance is not None:
        kept, factor = _pivoted_cholesky(matrix, variance, least)

    totals, left = matrix.diagonal(), matrix.diagonal() - (factor**2).sum(axis=0)
    left = np.where(left > null_share(len(totals)) * totals, left, 0.0)
    dropped = np.setdiff1d(np.arange(len(matrix)), kept)
    slopes = np.linalg.solve(factor[:, kept], factor[:, dropped]).T * scales[kept]
    slopes *= reciprocal(scales[dropped])[:, None]
    fits = 1 - left * reciprocal(totals)
    formulas = {
        features.columns[at]: _formula(features, variances, at, kept, row, float(fits[at]), rough)
        for at, row in zip(dropped.tolist(), slopes, strict=True)
    }
    return IndependentSet(
        rank,
        tuple(features.columns[at] for at in sorted(kept)),
        tuple(formulas),
        formulas,
        1 - float(left.sum() / totals.sum()) if rank else 1.0,
        tuple(dict.fromkeys(features.owners[at] for at in sorted(kept))),
        features.notes,
    )


def _pivoted_cholesky(
    matrix: np.ndarray, variance: float | None, least: float
) -> tuple[list[int], np.ndarray]:
    """Return the columns taken, and F with a row for each, whose FᵀF is what they explain."""
    totals, factor, kept = matrix.diagonal(), np.zeros_like(matrix), list[int]()
    left, squares = totals.copy(), (matrix**2).sum(axis=0)  # of what is not yet explained
    allowed = 0 if variance is None else (1 - variance + 1e-12) * totals.sum()
    while (shares := left * reciprocal(totals)).max() > least and left.sum() > allowed:
        usable = shares > max(least, WEAKEST_PIVOT * shares.max() * (1 - TIE))
        if variance is None:
            pivot = int(np.argmax(usable))
        else:
            gains = np.where(usable, squares * reciprocal(left), -np.inf)
            pivot = earliest_best(gains, TIE * totals.sum())
        done = factor[: len(kept)]
        row = (matrix[pivot] - done[:, pivot] @ done) / np.sqrt(left[pivot])
        if variance is not None:
            squares += row * (row * (row @ row) - 2 * (matrix @ row - (done @ row) @ done))
        factor[len(kept)], left = row, left - row**2
        kept.append(pivot)
        left[kept] = 0
    return kept, factor[: len(kept)]


def _formula(
    features: Features, variances: np.ndarray, column: int, kept: list[int], slopes: np.ndarray,
    fit: float, rough: bool,
) -> Formula:  # fmt: skip
    means, deviation = features.origin + features.offsets, np.sqrt(variances[column])
    negligible = max(NEGLIGIBLE, (1 - fit) ** 0.5 if rough else 0)
    slopes = np.where(abs(slopes) * np.sqrt(variances[kept]) > negligible * deviation, slopes, 0)
    intercept = float(means[column] - slopes @ means[kept])
    if abs(intercept) <= 1e-11 * (abs(slopes) @ abs(means[kept])):
        intercept = 0.0
    terms = sorted((kept[at], float(slopes[at])) for at in np.flatnonzero(slopes).tolist())
    coefficients = {features.columns[at]: slope for at, slope in terms}
    return Formula(features.columns[column], intercept, coefficients, fit)
