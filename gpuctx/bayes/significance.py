"""p and q values of two-by-two tables. They see only distinct tables, and work on the host."""

import math

import numpy as np

from gpuctx.bayes.ratios import Contingency, divide
from gpuctx.defaults import CHI_SQUARED_ABOVE
from gpuctx.kernels import portable

UNDERFLOW_COUNT = 2800  # where 1,000 are expected, the chance of so many is below any float
EQUALLY_LIKELY = 1e-9
BATCH_CELLS = 2**16


def p_values(table: Contingency) -> np.ndarray:
    """Return Fisher's exact test, two-sided, or for large tables chi-squared after Yates."""
    total = table.total
    # Turn each table so that its first cell is the one with the least expected count.
    flipped = table.support > total / 2
    row = np.where(flipped, total - table.support, table.support)
    cell = np.where(flipped, table.positives - table.hits, table.hits)
    flipped = table.positives > total / 2
    column = np.where(flipped, table.negatives, table.positives)
    cell = np.where(flipped, row - cell, cell)

    large, found = row * column / total > CHI_SQUARED_ABOVE, np.empty(len(cell))
    for test, chosen in (_yates, large), (_fisher, ~large):
        if chosen.any():
            found[chosen] = test(cell[chosen], row[chosen], column[chosen], total)
    return found


def _yates(cell: np.ndarray, row: np.ndarray, column: np.ndarray, total: float) -> np.ndarray:
    expected = row * column / total
    variance = expected * (total - row) * (total - column) / total**2
    scores = (np.abs(cell - expected) - 0.5).clip(0) / np.sqrt(2 * variance)
    return np.fromiter(map(math.erfc, scores.tolist()), float, len(scores))


def _fisher(cell: np.ndarray, row: np.ndarray, column: np.ndarray, total: float) -> np.ndarray:
    """Tables with the same margins share one distribution, which is worked out once."""
    margins, firsts = portable.group(np.column_stack([row, column]))
    row, column = row[firsts], column[firsts]
    # Beyond e times the expected count, a count is less likely than 0 is.
    reach = math.e * row * column / total
    np.maximum.at(reach, margins, cell)
    reach = (reach + 8 * np.sqrt(reach) + 24).clip(
        max=np.minimum(row, column).clip(max=UNDERFLOW_COUNT)
    )

    order, start, found = np.argsort(-reach), 0, np.zeros(len(cell))
    ranks = np.argsort(order)[margins]
    tables = np.argsort(ranks)
    edges = np.searchsorted(ranks[tables], np.arange(len(order) + 1))
    while start < len(order):
        width = int(reach[order[start]]) + 1
        stop = min(start + BATCH_CELLS // width + 1, len(order))
        batch, own = order[start:stop], tables[edges[start] : edges[stop]]
        own = own[cell[own] < width]
        tails = _tails(row[batch, None], column[batch, None], total, width)
        found[own] = tails[ranks[own] - start, cell[own].astype(np.int64)]
        start = stop
    return found


def _tails(row: np.ndarray, column: np.ndarray, total: float, width: int) -> np.ndarray:
    """Return, for each count below `width`, the chance of one that is no more likely."""
    count, logs = np.arange(width - 1.0), np.zeros((len(row), width))
    steps = (row - count).clip(0) * (column - count).clip(0)
    with np.errstate(divide="ignore"):
        steps = np.log(steps / ((count + 1) * (total - row - column + count + 1)))
    np.cumsum(steps, axis=1, out=logs[:, 1:])
    order = np.argsort(logs, axis=1)
    chances = np.exp(np.take_along_axis(logs, order, axis=1) - logs.max(axis=1, keepdims=True))
    running = np.cumsum(chances, axis=1)
    # The distribution has one peak, so at most two counts are equally likely.
    tied = chances[:, 1:] <= chances[:, :-1] * (1 + EQUALLY_LIKELY)
    running[:, :-1] = np.where(tied, running[:, 1:], running[:, :-1])
    np.put_along_axis(logs, order, running / running[:, -1:], axis=1)
    return logs


def q_values(p: np.ndarray, repeats: np.ndarray, tests: float) -> np.ndarray:
    """Adjust by Benjamini and Hochberg. Each p stands for `repeats` tests, and all others are 1."""
    order = np.argsort(p, kind="stable")
    scaled, found = divide(p[order] * tests, np.cumsum(repeats[order])), np.empty(len(p))
    found[order] = np.fmin.accumulate(scaled[::-1])[::-1].clip(max=1)
    return found
