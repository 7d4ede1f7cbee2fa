"""Putting the numbers of a large table in fine bins, so that no column need be sorted to be cut.

Only the bins' edges come from a sample. It is drawn by row number, so they are the same on every
backend and at every block size, and every row is then counted.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gpuctx.context.rows import Rows
from gpuctx.defaults import BINNED_ABOVE_ROWS, FINE_BINS
from gpuctx.encoding.codes import distinct_and_seen_once
from gpuctx.encoding.columns import ArrayColumns, Columns, names_of, select_columns
from gpuctx.encoding.intervals import in_intervals, kind_of
from gpuctx.encoding.levels import LONGEST_RUN, FineBins, Levels, as_numbers
from gpuctx.errors import TooManyClassesError, listing
from gpuctx.kernels.bins import as_written
from gpuctx.selection.edges import fine_edges
from gpuctx.selection.survey import Survey
from gpuctx.summaries.counts.partition import Partition, partition_rows
from gpuctx.summaries.sampling import (
    Sample,
    all_or_sample,
    any_rows,
    room_for,
    rows_by_weight,
    sampled_numbers,
    sampled_partition,
)

ROWS_FOR_EACH_NEW_VALUE = 256  # with fewer, a column has many values
FIRST_LOOK = 16  # one row in so many of the sample is enough to rule out most columns
SAMPLED_COLUMNS = 128  # at a time, of a table in memory


def binned(
    rows: Rows, exact: Collection[str] = (), bins: int = FINE_BINS, ids: bool = True
) -> Rows:
    """Return the same rows, with each numeric attribute that has many values in fine bins.

    Those named in `exact` are left as they are, and so are ids unless `ids` is set.
    """
    names = [name for name in _candidates(rows) if name not in exact]
    if not names or not (samples := dict(_with_many_values(rows, names))):
        return rows
    kinds = {name: kind_of(group) for group in rows.attributes for name in group.names}
    by_weight, found = dict(_by_weight(rows, list(samples))) if rows.weights else {}, {}
    for name, sample in samples.items():
        is_id = not rows.weights and _is_id(name, sample, kinds[name], rows.length)
        if ids or not is_id:
            found[name] = _bins(sample, by_weight.get(name), bins, kinds[name], is_id)
    return replace(rows, attributes=in_intervals(rows.attributes, found))


def binned_classes(
    rows: Rows, decisions: bool = True, exact: Collection[str] = (), ids: bool = True
) -> tuple[Partition, int | None]:
    """Return what `all_or_sample` does for the `binned` rows.

    Sampling a scan takes a pass. So it is first counted as it is, which soon shows if it must be.
    """
    if rows.stream is not None and numeric(rows.attributes):
        try:
            whole = partition_rows(rows, decisions, room_for(rows))
            if not (_candidates(rows) and any(map(_may_have_many_values, whole.tally.keys.levels))):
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
    if levels.nominal or len(levels) * ROWS_FOR_EACH_NEW_VALUE <= BINNED_ABOVE_ROWS:
        return False
    return not _is_one_run(np.sort(as_numbers(levels.values.drop_null())))


def _is_one_run(numbers: np.ndarray) -> bool:
    """Whether some numbers, in rising order, are whole and close enough to need no search."""
    is_close = not len(numbers) or numbers[-1] < numbers[0] + LONGEST_RUN
    return bool(is_close and (numbers == np.floor(numbers)).all())


def _has_many_values(sample: np.ndarray, drawn: int) -> bool:
    """A column does if its sorted sample does, or has many seen once, since as many are unseen."""
    numbers = sample[sample == sample].astype(np.float64)  # among which cuts are chosen
    distinct, seen_once = distinct_and_seen_once(numbers)
    is_many = distinct > LONGEST_RUN or seen_once * ROWS_FOR_EACH_NEW_VALUE > drawn
    return is_many and not _is_one_run(numbers)


def _sampled(rows: Rows, names: Sequence[str], chosen: np.ndarray) -> Iterator[tuple[str, Sample]]:
    """Yield a sample of each column alone. A scan is read only once."""
    position = {name: at for at, name in enumerate(names_of(rows.attributes))}
    step = SAMPLED_COLUMNS if rows.stream is None else len(names) + 1
    for start in range(0, len(names), step):
        some = names[start : start + step]
        columns = select_columns(rows.attributes, [position[name] for name in some])
        sample = sampled_numbers(replace(rows, attributes=columns), chosen)
        for name, own in zip(some, sample.columns, strict=True):
            yield name, replace(sample, columns=[own])


def _with_many_values(rows: Rows, names: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the columns that both the first look and the sample show to have many, sorted."""
    chosen = any_rows(rows.length, BINNED_ABOVE_ROWS)
    few = chosen[::FIRST_LOOK]

    def is_likely(look: Sample) -> bool:
        return _has_many_values(np.sort(look.columns[0]), len(few))

    if rows.stream is None:  # then only those that are likely need be fetched
        names = [name for name, look in _sampled(rows, names, few) if is_likely(look)]
    for name, sample in _sampled(rows, names, chosen):
        if rows.stream is None or is_likely(sample[np.isin(sample.rows, few)]):
            ordered = np.sort(sample.columns[0])
            if _has_many_values(ordered, len(chosen)):
                yield name, ordered


def _by_weight(rows: Rows, names: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the sorted finite numbers of evenly spaced objects, for the columns that have any."""
    chosen, least = rows_by_weight(rows, BINNED_ABOVE_ROWS)
    for name, sample in _sampled(rows, names, chosen):
        finite = sample[np.isfinite(sample.columns[0])]
        if len(order := np.argsort(finite.columns[0], kind="stable")):
            running = np.cumsum(np.maximum(finite.weights[order], least))  # what each stands for
            objects = (np.arange(BINNED_ABOVE_ROWS) + 0.5) * (running[-1] / BINNED_ABOVE_ROWS)
            yield name, finite.columns[0][order[np.searchsorted(running, objects)]]


def _is_id(name: str, sample: np.ndarray, kind: pa.DataType, length: int) -> bool:
    if pa.types.is_temporal(kind) or (sample > np.floor(sample)).any():
        return False
    values, counts = np.unique(sample, return_counts=True)
    levels = Levels(pa.array(values, from_pandas=True))
    survey = Survey(name, levels, np.arange(len(values)), counts[:, None])
    return survey.names_objects(BINNED_ABOVE_ROWS / length)


def _bins(
    sample: np.ndarray, by_weight: np.ndarray | None, bins: int, kind: pa.DataType, is_id: bool
) -> Levels:
    numbers = bulk = sample[np.isfinite(sample)].astype(np.float64)
    if by_weight is not None:  # its heavy rows may be in no other sample
        bulk = by_weight.astype(np.float64)
        numbers = np.sort(np.append(numbers, np.unique(bulk)))
    edges = fine_edges(numbers, bulk, bins)
    if sample.dtype == np.float32:  # a heap's edge is its own number, which should read as it does
        nearest, written = as_written(edges)
        edges = np.unique(np.where(nearest == edges, written, edges))
    bounds = np.concatenate([[0], np.searchsorted(numbers, edges, side="right"), [len(numbers)]])
    middles = numbers[((bounds[:-1] + bounds[1:]) // 2).clip(max=len(numbers) - 1)]
    typical = np.where(np.diff(bounds) > 0, middles, [*edges, np.nextafter(edges[-1], np.inf)])
    values = pa.array(np.append(typical, np.nan), from_pandas=True)
    return Levels(values, bins=FineBins(tuple(edges.tolist()), kind, is_id))
