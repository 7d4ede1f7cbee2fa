"""Which attributes repeat one another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gpuctx.context.context import Context
from gpuctx.defaults import STRONG_CORRELATION
from gpuctx.linear.covariance import correlation
from gpuctx.linear.independence import Formula, independent_set_of
from gpuctx.linear.pca import PCA, pca
from gpuctx.runtime.backend import to_host
from gpuctx.summaries.moments.moments import Moments, moments

MOST_COLUMNS = 2000
FEWEST_ROWS_FOR_PAIRS = 30  # with fewer, that correlation comes by chance among many columns
NEARLY_DEPENDENT = 1e-4
HEAT_MAP_COLUMNS = 20

Correlations: TypeAlias = tuple[tuple[str, ...], np.ndarray]


@dataclass(frozen=True)
class Redundancy:
    formulas: tuple[Formula, ...]
    """Columns that follow, exactly or nearly, from those of other attributes; shortest first."""
    pairs: tuple[tuple[str, str, float], ...]
    """For a column, the earlier one of another attribute that it nearly repeats; closest first."""
    complete: bool
    """False with as many columns as rows, when some are bound to have formulas: none are sought."""


def redundancy_of(
    context: Context, summary: Moments | None
) -> tuple[PCA, Redundancy | None, Correlations | None]:
    """Return the components, and, unless the columns are too many, redundancy and correlations.

    `summary` is the context's moments, if they are at hand.
    """
    if context.shape[1] >= MOST_COLUMNS:
        return (
            pca(summary if summary and context.shape[0] >= context.shape[1] else context),
            None,
            None,
        )
    summary = summary or moments(context, decisions=False)
    components = pca(summary)
    columns, owners = components.columns, np.array(components.owners)
    complete = len(columns) < summary.count
    if len(columns) >= MOST_COLUMNS or (not complete and summary.count < FEWEST_ROWS_FOR_PAIRS):
        return components, None, None
    formulas = (
        _formulas(summary, dict(zip(columns, components.owners, strict=True))) if complete else []
    )
    copies = {formula.column for formula in formulas if len(formula.coefficients) == 1}
    matrix = np.nan_to_num(to_host(correlation(summary).matrix))
    sizes = (np.tril(abs(matrix), -1) * (owners[:, None] != owners)).round(9)
    closest = sizes.argmax(axis=1)
    pairs: dict[tuple[str, str], tuple[str, str, float]] = {}
    for at in np.argsort(-sizes.max(axis=1), kind="stable").tolist():
        if sizes[at, closest[at]] >= STRONG_CORRELATION and columns[at] not in copies:
            pair = columns[closest[at]], columns[at], float(matrix[at, closest[at]])
            pairs.setdefault((owners[closest[at]], owners[at]), pair)
    return (
        components,
        Redundancy(tuple(formulas), tuple(pairs.values()), complete),
        most_correlated(columns, components.owners, matrix, HEAT_MAP_COLUMNS),
    )


def most_correlated(
    columns: Sequence[str], owners: Sequence[str], matrix: np.ndarray, most: int
) -> Correlations:
    """Return, in their order, the columns that are most correlated with another attribute's."""
    closest = (
        np.nan_to_num(abs(matrix))
        * np.not_equal.outer(*[np.unique(owners, return_inverse=True)[1]] * 2)
    ).max(axis=1)
    kept = np.sort(np.argsort(-closest.round(9), kind="stable")[:most])
    return tuple(columns[at] for at in kept), matrix[np.ix_(kept, kept)]


def _formulas(summary: Moments, owner_of: dict[str, str]) -> list[Formula]:
    """Return the exact formulas, and the near ones that no single correlation shows."""
    near = independent_set_of(summary, None, NEARLY_DEPENDENT).formulas.values()
    found = {f.column: f for f in near if f.r_squared < 1 and len(f.coefficients) > 1}
    found |= independent_set_of(summary, None).formulas
    across = [
        f for f in found.values() if {owner_of[n] for n in f.coefficients} - {owner_of[f.column]}
    ]
    return sorted(across, key=lambda formula: len(formula.coefficients))
