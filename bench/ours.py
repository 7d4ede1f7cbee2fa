"""What gpuctx is timed on, from the user's array to the finished numbers."""

from typing import Any

import numpy as np

import gpuctx as gx


def evidence(data: Any, decision: Any, backend: str, match: str = "exact") -> list[Any]:
    return ratios(gx.Context(data, decision, backend=backend), match)


def ratios(context: gx.Context, match: str = "exact") -> list[Any]:
    table = gx.evidence(context, match=match)
    return [table[name] for name in ("support", "hits", "ls", "ln")]


def variances(data: Any, backend: str, standardize: bool) -> Any:
    return gx.pca(gx.Context(data, backend=backend), standardize=standardize).variances


def reduct(data: Any, decision: Any, backend: str) -> list[int]:
    return [int(name[1:]) for name in gx.reduct(gx.Context(data, decision, backend=backend))]


def with_ratios(support: Any, hits: Any, totals: Any = None) -> list[Any]:
    """Finish a peer's float64 counts with LS and LN. Sets that overlap need the two totals."""
    misses = support - hits
    positives, negatives = totals or (hits.sum(), misses.sum())
    with np.errstate(divide="ignore", invalid="ignore"):
        ls = hits / misses * (negatives / positives)
        ln = (positives - hits) / (negatives - misses) * (negatives / positives)
    return [support, hits, ls, ln]


DECIDING = [3, 9, 17, 22, 31]


def decision_of(matrix: Any) -> Any:
    """Return a decision that five of the columns determine."""
    return sum(matrix[:, column] for column in DECIDING) > 7


def describe(rows: int, columns: int, classes: int | None) -> str:
    kinds = "all distinct" if classes is None else f"{classes:,} classes"
    return f"evidence, {rows:,} × {columns} bool, {kinds}"
