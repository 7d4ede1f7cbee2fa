"""Putting the numbers of a large table in fine bins, so that no column need be sorted to be cut.

Only the bins' edges come from a sample. It is drawn by row number, so they are the same on every
backend and at every block size, and every row is then counted.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gpuctx.context.columns import ArrayColumns, Columns, names_of, select_columns
from gpuctx.context.intervals import in_intervals, kind_of
from gpuctx.context.levels import FineBins, Levels, as_numbers
from gpuctx.context.raw import PROBED_ROWS, has_many_values, is_one_run
from gpuctx.context.rows import Rows
from gpuctx.errors import TooManyClassesError, listing
from gpuctx.kernels.bins import as_written
from gpuctx.selection.edges import fine_edges
from gpuctx.selection.survey import Survey
from gpuctx.summaries.partition import Partition, partition_rows
from gpuctx.summaries.sampling import all_or_sample, room_for, sampled_numbers, sampled_partition

BINNED_ABOVE_ROWS = 2**15  # and the size of the sample
FINE_BINS = 255  # with one more for missing numbers, a code is a byte
ROWS_FOR_EACH_NEW_VALUE = 256  # with fewer, a column has many values
SAMPLED_COLUMNS = 128  # at a time, of a table in memory


def binned(
    rows: Rows, exact: Collection[str] = (), bins: int = FINE_BINS, ids: bool = True
) -> Rows:
    """Return the same rows, with each numeric attribute that has many values in fine bins.

    Those named in `exact` are left as they are, and so are ids unless `ids` is set.
    """
    names = [name for name in _candidates(rows) if name not in exact]
    if rows.stream is None:  # a small sample rules out most columns of codes and counts
        names = [name for name, *_ in _with_many_values(rows, names, PROBED_ROWS)]
    kinds = {name: kind_of(group) for group in rows.attributes for name in group.names}
    found = {}
    for name, sample, weights in _with_many_values(rows, names, BINNED_ABOVE_ROWS):
        is_id = weights is None and _is_id(name, sample, kinds[name], rows.length)
        if (ids or not is_id) and (levels := _bins(sample, weights, bins, kinds[name], is_id)):
            found[name] = levels
    return replace(rows, attributes=in_intervals(rows.attributes, found)) if found else rows


def binned_classes(
    rows: Rows, decisions: bool = True, exact: Collection[str] = (), ids: bool = True
) -> tuple[Partition, int | None]:
    """Return what `all_or_sample` does for the `binned` rows.

    Sampling a scan takes a pass. So it is first counted as it is, which soon shows if it must be.
    """
    if rows.stream is not None and _candidates(rows):
        try:
            whole = partition_rows(rows, decisions, room_for(rows))
            if not any(map(_may_have_many_values, whole.tally.keys.levels)):
                return whole, None
        except TooManyClassesError:
            if rows.length * (rows.width + 32) > room_for(rows):  # nor might they fit in bins
                return sampled_partition(rows, decisions)
    return all_or_sample(binned(rows, exact, ids=ids), decisions)


def binning_notes(names: Sequence[str]) -> list[str]:
    if not names:
        return []
    return [
        f"The cuts of {listing(names, 10)} were chosen among fine bins, whose edges come from a "
        f"seeded sample of {BINNED_ABOVE_ROWS:,} rows. Every row is counted."
    ]


def numeric(groups: Sequence[Columns]) -> list[Columns]:
    return [group for group in groups if not group.nominal and not group.is_bool]


def _candidates(rows: Rows) -> tuple[str, ...]:
    if rows.length <= BINNED_ABOVE_ROWS:
        return ()
    return names_of([group for group in numeric(rows.attributes) if not _holds_bytes(group)])


def _holds_bytes(group: Columns) -> bool:
    return isinstance(group, ArrayColumns) and group.cell_bytes == 1


def _may_have_many_values(levels: Levels) -> bool:
    """Whether a sample could show that of a column with these levels."""
    if levels.nominal or levels.raw is not None:
        return not levels.nominal
    is_few = len(levels) * ROWS_FOR_EACH_NEW_VALUE <= BINNED_ABOVE_ROWS
    return not (is_few or is_one_run(np.sort(as_numbers(levels.values.drop_null()))))


def _with_many_values(
    rows: Rows, names: Sequence[str], size: int
) -> Iterator[tuple[str, np.ndarray, np.ndarray | None]]:
    """Yield the columns that a sample shows to have many values: their numbers in rising order,
    and those numbers' weights."""
    position = {name: at for at, name in enumerate(names_of(rows.attributes))}
    step = SAMPLED_COLUMNS if rows.stream is None else len(names) + 1
    for start in range(0, len(names), step):
        some = names[start : start + step]
        columns = select_columns(rows.attributes, [position[name] for name in some])
        samples, weights = sampled_numbers(replace(rows, attributes=columns), size)
        for name, sample in zip(some, samples, strict=True):
            if has_many_values(ordered := np.sort(sample), size // ROWS_FOR_EACH_NEW_VALUE):
                yield name, ordered, None if weights is None else weights[np.argsort(sample)]


def _is_id(name: str, sample: np.ndarray, kind: pa.DataType, length: int) -> bool:
    if pa.types.is_temporal(kind) or (sample > np.floor(sample)).any():
        return False
    values, counts = np.unique(sample, return_counts=True)
    levels = Levels(pa.array(values, from_pandas=True))
    survey = Survey(name, levels, np.arange(len(values)), counts[:, None])
    return survey.names_objects(BINNED_ABOVE_ROWS / length)


def _bins(
    sample: np.ndarray, weights: np.ndarray | None, bins: int, kind: pa.DataType, is_id: bool
) -> Levels | None:
    is_finite = np.isfinite(sample)
    numbers = by_weight = sample[is_finite].astype(np.float64)
    if weights is not None:
        running = np.cumsum(weights[is_finite])
        objects = (np.arange(len(numbers)) + 0.5) * (running[-1] / len(numbers))
        by_weight = numbers[np.searchsorted(running, objects)]
    edges = fine_edges(numbers, by_weight, bins)
    if sample.dtype == np.float32:  # a heap's edge is its own number, which should read as it does
        nearest, written = as_written(edges)
        edges = np.unique(np.where(nearest == edges, written, edges))
    if not len(edges):
        return None
    bounds = np.concatenate([[0], np.searchsorted(numbers, edges, side="right"), [len(numbers)]])
    middles = numbers[((bounds[:-1] + bounds[1:]) // 2).clip(max=len(numbers) - 1)]
    typical = np.where(np.diff(bounds) > 0, middles, [*edges, np.nextafter(edges[-1], np.inf)])
    values = pa.array(np.append(typical, np.nan), from_pandas=True)
    return Levels(values, bins=FineBins(tuple(edges.tolist()), kind, is_id))
