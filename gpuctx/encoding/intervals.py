"""Turning columns of numbers into columns of intervals."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from gpuctx.encoding.columns import ArrayColumns, ArrowColumn, Columns, CutColumns, runs_of
from gpuctx.encoding.keys import Keys
from gpuctx.encoding.levels import Levels, threads_for
from gpuctx.errors import InputError
from gpuctx.kernels.bins import edges_of
from gpuctx.results.text import label
from gpuctx.runtime.threads import ordered_map


def intervals_for(
    groups: Sequence[Columns], cuts: Mapping[str, Sequence[float]]
) -> dict[str, Levels]:
    """Return the levels of those columns that are named in `cuts`, when they are cut there."""
    return {
        name: _intervals(name, uncut(group).nominal, kind_of(group), cuts[name])
        for group in groups
        for name in group.names
        if name in cuts
    }


def intervals_in(groups: Sequence[Columns]) -> dict[str, Levels]:
    """Return the levels of the columns that are seen as intervals or bins."""
    cut = (group for group in groups if isinstance(group, CutColumns))
    return {name: own for group in cut for name, own in zip(group.names, group.levels, strict=True)}


def in_intervals(groups: Sequence[Columns], levels: Mapping[str, Levels]) -> tuple[Columns, ...]:
    """Return the same columns, with some seen as intervals or bins. Neighbours stay together."""
    return tuple(
        CutColumns(uncut(run), tuple(levels[n] for n in run.names))
        if run.names[0] in levels
        else run
        for group in groups
        for run in runs_of(group, levels)
    )


def uncut(group: Columns) -> ArrayColumns | ArrowColumn:
    return group.uncut if isinstance(group, CutColumns) else group


def kind_of(group: Columns) -> pa.DataType:
    """Return the type of columns that may hold dates or times. An array's do not."""
    plain = uncut(group)
    return plain.values.type if isinstance(plain, ArrowColumn) else pa.float64()


def cut_keys(keys: Keys, cuts: Mapping[str, Sequence[float]]) -> Keys:
    """Return keys with some columns cut. Keys that differed may then be equal."""

    def change(column: int) -> tuple[Levels, np.ndarray]:
        name, levels = keys.names[column], keys.levels[column]
        intervals = _intervals(name, levels.nominal, levels.kind, cuts[name])
        return intervals, intervals_of(levels, intervals)

    columns = [column for column, name in enumerate(keys.names) if name in cuts]
    changes = ordered_map(change, columns, threads_for(keys.levels))
    return keys.recoded(dict(zip(columns, changes, strict=True)))


def intervals_of(levels: Levels, intervals: Levels) -> np.ndarray:
    """Return the code of the interval that each level falls in."""
    numbers, cuts = levels.numbers(np.arange(len(levels))), intervals.edges
    # The ends of bins are float64, whatever the column's type.
    edges = edges_of(cuts, np.dtype("f4" if levels.values.type == pa.float32() else "f8"))
    return np.where(np.isnan(numbers), len(cuts) + 1, np.searchsorted(edges, numbers))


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
