"""Which attributes repeat one another."""

from dataclasses import dataclass

import numpy as np

from gpuctx.backend import to_host
from gpuctx.context.context import Context
from gpuctx.linear.covariance import correlation
from gpuctx.linear.independence import Formula, independent_set
from gpuctx.linear.pca import PCA, pca
from gpuctx.summaries.moments import moments

MOST_COLUMNS = 2000
STRONG_CORRELATION = 0.9


@dataclass(frozen=True)
class Redundancy:
    formulas: tuple[Formula, ...]
    """Columns that follow exactly from those of other attributes, shortest first."""
    pairs: tuple[tuple[str, str, float], ...]
    """For a column, the earlier one of another attribute that it nearly repeats; closest first."""


def redundancy_of(context: Context) -> tuple[PCA, Redundancy | None]:
    """Return the components, and the redundancy unless there are too many columns to tell.

    With as many columns as rows, some are bound to depend on the others.
    """
    if context.shape[1] >= min(context.shape[0], MOST_COLUMNS):
        return pca(context), None
    summary = moments(context, decisions=False)
    components = pca(summary)
    columns, owners = components.columns, np.array(components.owners)
    if len(columns) >= min(summary.count, MOST_COLUMNS):
        return components, None
    owner_of = dict(zip(columns, components.owners, strict=True))
    formulas = [
        formula
        for formula in independent_set(summary).formulas.values()
        if any(owner_of[name] != owner_of[formula.column] for name in formula.coefficients)
    ]
    matrix = np.nan_to_num(to_host(correlation(summary).matrix))
    sizes = (np.tril(abs(matrix), -1) * (owners[:, None] != owners)).round(9)
    closest = sizes.argmax(axis=1)
    pairs: dict[tuple[str, str], tuple[str, str, float]] = {}
    for at in np.argsort(-sizes.max(axis=1), kind="stable").tolist():
        if STRONG_CORRELATION <= sizes[at, closest[at]] < 1:
            pair = columns[closest[at]], columns[at], float(matrix[at, closest[at]])
            pairs.setdefault((owners[closest[at]], owners[at]), pair)
    formulas.sort(key=lambda formula: len(formula.coefficients))
    return components, Redundancy(tuple(formulas), tuple(pairs.values()))
