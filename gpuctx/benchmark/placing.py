"""Putting a table that was read from a file on a device, where there are only numbers."""

import numpy as np

from gpuctx.context.context import Context, changed, rows_of
from gpuctx.encoding.columns import ArrayColumns, ArrowColumn, Columns
from gpuctx.encoding.levels import as_numbers
from gpuctx.runtime.backend import HOST, Place
from gpuctx.sources.batches import Batch
from gpuctx.sources.source import Source


def resident(context: Context, place: Place) -> Context | None:
    """Return a context with the same counts, or None if its rows are scanned or sparse."""
    rows = rows_of(context)
    if rows.stream is not None or any(
        type(g) not in (ArrayColumns, ArrowColumn) for g in rows.columns
    ):
        return None
    placed = [_placed(group, place) for group in rows.columns]
    matrix = placed.pop(0) if len(placed[0].names) > 1 else None
    singles = {
        n: group.select(np.array([at])) for group in placed for at, n in enumerate(group.names)
    }
    batch = Batch(list(matrix.names if matrix else ()), rows.length, matrix).extended(singles)
    return changed(context, source=Source(batch, typed=set(singles)), home=place, place=place)


def _placed(group: Columns, place: Place) -> ArrayColumns:
    whole = group.rows(0, group.length, HOST)
    if isinstance(whole, ArrayColumns):
        return whole.rows(0, group.length, place)
    assert isinstance(whole, ArrowColumn)
    if whole.coded is None:
        numbers = as_numbers(whole.values)
    else:  # labels become their ranks, so that ties break alike
        (levels,) = whole.coded.levels
        ranks = np.argsort(levels.in_order(np.arange(len(levels))))
        if levels.values.null_count:
            ranks = np.where(levels.values.is_null(), np.nan, ranks)
        numbers = ranks.astype(np.float64 if levels.values.null_count else levels.code_type)[
            whole.coded.codes()
        ]
    return ArrayColumns(
        whole.names, place.put(numbers[:, None]), np.zeros(1, np.int64), whole.nominal
    )
