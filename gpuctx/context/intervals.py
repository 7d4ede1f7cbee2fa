"""Turning columns of numbers into columns of intervals."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from gpuctx.context.columns import ArrowColumn, Columns, CutColumn, interval_codes
from gpuctx.context.keys import Keys
from gpuctx.context.levels import Levels, as_numbers, threads_for
from gpuctx.errors import InputError
from gpuctx.kernels.threads import ordered_map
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


def cut_keys(keys: Keys, cuts: Mapping[str, Sequence[float]]) -> Keys:
    """Return keys with some columns cut. Keys that differed may then be equal."""

    def change(column: int) -> tuple[Levels, np.ndarray]:
        name, levels = keys.names[column], keys.levels[column]
        intervals = _intervals(name, levels.nominal, levels.values.type, cuts[name])
        return intervals, intervals_of(levels, intervals)

    columns = [column for column, name in enumerate(keys.names) if name in cuts]
    changes = ordered_map(change, columns, threads_for(keys.levels))
    return keys.recoded(dict(zip(columns, changes, strict=True)))


def intervals_of(levels: Levels, intervals: Levels) -> np.ndarray:
    """Return the code of the interval that each level falls in."""
    numbers = as_numbers(levels.values)
    if levels.values.type == pa.float32():
        numbers = numbers.astype(np.float32)
    return np.asarray(interval_codes(numbers, intervals.cuts or ()))


def _cut(column: Columns, cuts: Sequence[float]) -> CutColumn:
    source = column.source if isinstance(column, CutColumn) else column
    kind = source.values.type if isinstance(source, ArrowColumn) else pa.null()
    return CutColumn(source, _intervals(column.names[0], source.nominal, kind, cuts))


def _intervals(name: str, nominal: bool, kind: pa.DataType, cuts: Sequence[float]) -> Levels:
    if nominal:
        raise InputError(f"column {name!r} holds labels, not numbers, so it cannot be cut")
    try:
        points = np.array(cuts, np.float64) + 0.0
    except (TypeError, ValueError):
        points = np.array(np.nan)
    if points.ndim != 1 or not np.isfinite(points).all() or (np.diff(points) <= 0).any():
        raise InputError(f"the cuts of {name!r} must be a list of finite numbers in rising order")
    ends = list(map(label, points.tolist()))
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        moments = np.floor(points * 1e6).astype("datetime64[us]")
        zone = "Z" if getattr(kind, "tz", None) else ""
        dates = np.datetime_as_string(moments, "D" if pa.types.is_date(kind) else "auto").tolist()
        dates = [date + zone for date in dates]
        ends = dates if len(set(dates)) == len(dates) else ends
    texts = [f"({low}, {high}]" for low, high in itertools.pairwise(["-inf", *ends, "inf"])]
    values = pa.array([*texts[:-1], texts[-1][:-1] + ")", None], pa.large_string())
    return Levels(
        values, nominal=True, ordered=True, cuts=tuple(points.tolist()), cut_labels=tuple(ends)
    )
