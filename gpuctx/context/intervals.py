"""Turning columns of numbers into columns of intervals."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from gpuctx.context.columns import ArrowColumn, Columns, CutColumn
from gpuctx.context.levels import Levels
from gpuctx.errors import InputError
from gpuctx.text import label


def cut_columns(
    groups: Sequence[Columns], cuts: Mapping[str, Sequence[float]]
) -> tuple[Columns, ...]:
    """Return the same columns, with those named in `cuts` cut there."""
    result: list[Columns] = []
    for group in groups:
        wanted = np.array([name in cuts for name in group.names])
        edges = np.flatnonzero(wanted[1:] | wanted[:-1]) + 1
        for run in np.split(np.arange(len(wanted)), edges):
            part = group.select(run)
            result.append(_cut(part, cuts[part.names[0]]) if wanted[run[0]] else part)
    return tuple(result)


def _cut(column: Columns, cuts: Sequence[float]) -> CutColumn:
    source, name = column.source if isinstance(column, CutColumn) else column, column.names[0]
    if source.nominal:
        raise InputError(f"column {name!r} holds labels, not numbers, so it cannot be cut")
    try:
        points = np.array(cuts, np.float64) + 0.0
    except (TypeError, ValueError):
        points = np.array(np.nan)
    if points.ndim != 1 or not np.isfinite(points).all() or (np.diff(points) <= 0).any():
        raise InputError(f"the cuts of {name!r} must be a list of finite numbers in rising order")
    ends = list(map(label, points.tolist()))
    kind = source.values.type if isinstance(source, ArrowColumn) else pa.null()
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        moments = np.floor(points * 1e6).astype("datetime64[us]")
        zone = "Z" if getattr(kind, "tz", None) else ""
        dates = np.datetime_as_string(moments, "D" if pa.types.is_date(kind) else "auto").tolist()
        dates = [date + zone for date in dates]
        ends = dates if len(set(dates)) == len(dates) else ends
    texts = [f"({low}, {high}]" for low, high in itertools.pairwise(["-inf", *ends, "inf"])]
    values = pa.array([*texts[:-1], texts[-1][:-1] + ")", None], pa.large_string())
    return CutColumn(
        source,
        Levels(
            values, nominal=True, ordered=True, cuts=tuple(points.tolist()), cut_labels=tuple(ends)
        ),
    )
