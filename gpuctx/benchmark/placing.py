"""Putting a table that was read from a file on a device, where there are only numbers."""

from dataclasses import replace

import numpy as np

from gpuctx.context.context import Context, rows_of, with_rows
from gpuctx.encoding.columns import ArrayColumns, ArrowColumn, Columns
from gpuctx.encoding.levels import as_numbers
from gpuctx.runtime.backend import HOST, Place


def resident(context: Context, place: Place) -> Context | None:
    """Return a context with the same counts, or None if its rows are scanned or sparse."""
    rows = rows_of(context)
    sections = rows.attributes, rows.decisions, [rows.weights] if rows.weights else []
    plain = all(type(g) in (ArrayColumns, ArrowColumn) for groups in sections for g in groups)
    if rows.stream is not None or not plain:
        return None
    attributes, decisions, weights = (
        tuple(_placed(g, place) for g in groups) for groups in sections
    )
    placed = replace(
        rows, attributes=attributes, decisions=decisions, weights=next(iter(weights), None)
    )
    return with_rows(context, replace(placed, home=place, place=place))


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
