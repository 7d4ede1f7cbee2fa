"""Typing a batch's columns: gathering clues from their text, and converting it."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.encoding.columns import ArrayColumns, ArrowColumn, Columns, runs_of
from gpuctx.encoding.dictionaries import dictionary_encoded, with_one_index
from gpuctx.errors import InputError
from gpuctx.runtime.backend import HOST
from gpuctx.runtime.threads import cpu_threads, ordered_map
from gpuctx.sources.batches import as_arrow
from gpuctx.values.cells import Conventions, entries, holds_text, is_text, occurring
from gpuctx.values.inference import Clues
from gpuctx.values.kinds import ANSWERS, BITS, CROSSES, TEXT, TRUTH, wider
from gpuctx.values.readings import SAMPLED_CELLS, Reading
from gpuctx.values.spellings import MOST_LABELS, lookalikes

ROWS_WORTH_THREADS = 2**14
SLICE_ROWS = 2**18

Parsed: TypeAlias = dict[str, dict[str, pa.Array]]
"""The `entries` of some columns, by name, as values of a kind that they fit."""


@dataclass(frozen=True)
class TextRules:
    """What the user has said that bears on how text is read."""

    conventions: Conventions = field(default_factory=Conventions)
    nominal: Set[str] = frozenset()  # columns that are labels, just as they are written
    labels: Set[str] = frozenset()  # columns that are never numbers or dates
    decisions: Set[str] = frozenset()
    used: Sequence[str] = ()  # all that are not ignored, and so may show what a comma means

    def clues(self, groups: Sequence[Columns]) -> dict[str, Clues]:
        """Return what each column of text may be, before any of its cells is seen."""
        found = {}
        for name, column in text_columns(groups).items():
            if name in self.nominal or column.exact:
                may_be_flags = column.ordered and name not in self.nominal  # as {0, 1} in ARFF
                kinds = [TRUTH, BITS] if may_be_flags else []
                found[name] = Clues(self.conventions, kinds, is_labels=True, is_verbatim=True)
            else:
                found[name] = Clues.start(self.conventions, name in self.labels or column.ordered)
            found[name].is_decision = name in self.decisions
        return found


def text_columns(groups: Sequence[Columns]) -> dict[str, ArrowColumn]:
    arrow = (group for group in groups if isinstance(group, ArrowColumn))
    return {column.names[0]: column for column in arrow if holds_text(column.values.type)}


def examined(
    groups: Sequence[Columns], clues: Mapping[str, Clues], is_whole: bool = False
) -> tuple[tuple[Columns, ...], Parsed]:
    """Show the clues a batch, which may be the whole table.

    Return its columns, with text that repeats encoded, and what was parsed on the way.
    """
    text = text_columns(groups)
    names = [name for name in text if name in clues and not clues[name].are_complete]

    def examine(name: str) -> dict[str, pa.Array]:
        own, column = clues[name], text[name]
        own.glance(column.values)
        values = _encoded(column.values, labels_matter=not own.kinds)
        text[name] = replace(column, values=values)
        parsed = own.see_kinds(occurring(values) if column.ordered and own.kinds else values)
        if own.labels is not None:
            may_have_unused = values is column.values and (is_whole or column.ordered)
            own.see_labels(_labels(_encoded(values, not own.kinds), may_have_unused))
        return parsed

    columns = [text[name] for name in names]
    in_slices = is_whole and any(c.length > SLICE_ROWS and is_text(c.values.type) for c in columns)
    threads = 1 if in_slices else _threads(columns, is_whole)
    parsed = dict(zip(names, ordered_map(examine, names, threads), strict=True))
    return tuple(text.get(group.names[0], group) for group in groups), parsed


def _threads(columns: Sequence[ArrowColumn], is_whole: bool) -> int:
    """The pool is busy with a stream's other batches, so only plain text is worth the wait."""
    has_work = any(is_whole or is_text(column.values.type) for column in columns)
    return cpu_threads() if has_work and columns[0].length >= ROWS_WORTH_THREADS else 1


def _encoded(values: pa.ChunkedArray, labels_matter: bool) -> pa.ChunkedArray:
    """Encode text that repeats. If its labels matter, that is any with up to MOST_LABELS."""
    if pa.types.is_dictionary(values.type):
        return values
    if not labels_matter and _is_varied(values):
        return values
    if (
        len(values) > MOST_LABELS
        and _is_varied(values)
        and _distinct(values[: 2 * MOST_LABELS]) > MOST_LABELS
    ):
        return values
    starts = range(0, len(values) or 1, SLICE_ROWS)
    slices = (values[start : start + SLICE_ROWS] for start in starts)
    encoded = ordered_map(dictionary_encoded, slices, cpu_threads() if len(starts) > 1 else 1)
    return with_one_index([chunk for part in encoded for chunk in part.chunks])


def _labels(values: pa.ChunkedArray, may_have_unused: bool) -> pa.Array | None:
    """A category that no row has must not pass for another spelling of one that some row has."""
    if not pa.types.is_dictionary(values.type):
        return None
    text = entries(values)
    if may_have_unused and len(text) <= MOST_LABELS and lookalikes(filter(None, text.to_pylist())):
        return entries(occurring(values))
    return text


def _is_varied(values: pa.ChunkedArray) -> bool:
    return 2 * _distinct(values[:SAMPLED_CELLS]) > SAMPLED_CELLS


def _distinct(values: pa.ChunkedArray) -> int:
    return int(pc.count_distinct(values.cast(pa.large_string())).as_py())


def converted(
    groups: Sequence[Columns],
    readings: Mapping[str, Reading],
    rules: TextRules,
    parsed: Parsed,
    is_whole: bool = False,
) -> tuple[Columns, ...]:
    """Return the same columns as values, with the cells that the user called missing as null."""

    def convert(group: Columns) -> list[Columns]:
        name, reading = group.names[0], readings.get(group.names[0])
        if reading and reading.kind == CROSSES and _is_all_missing(group):  # new rows, with no x
            group = ArrowColumn(group.names, as_arrow(group).cast(pa.string()), nominal=True)
        if (column := text_columns([group]).get(name)) is None:
            return list(_with_gaps(group, rules.conventions))
        if reading is None or reading.changes_nothing:
            return [column]
        return [_read(column, reading, parsed.pop(name, {}).get(reading.kind))]

    text = text_columns(groups).items()
    changing = [
        own for name, own in text if name in readings and not readings[name].changes_nothing
    ]
    parts = ordered_map(convert, groups, _threads(changing, is_whole))
    return with_labels([group for part in parts for group in part], rules.nominal)


def _is_all_missing(group: Columns) -> bool:
    return (
        len(group.names) == 1 and not group.nominal and as_arrow(group).null_count == group.length
    )


def _read(column: ArrowColumn, reading: Reading, parsed: pa.Array | None) -> ArrowColumn:
    if column.exact and reading.kind == TEXT:
        return replace(column, values=reading.conventions.without_gap_values(column.values))
    stays_text = reading.kind in (TEXT, ANSWERS)
    cells = occurring(column.values) if column.ordered and not stays_text else column.values
    for kind in reading.kind, *wider(reading.kind):  # new rows may need more room than the old
        with contextlib.suppress(ValueError):
            values = replace(reading, kind=kind).convert(cells, parsed)
            ordered = column.ordered and stays_text
            return replace(column, values=values, nominal=stays_text, ordered=ordered, exact=True)
    raise InputError(f"column {column.names[0]!r} held {reading.kind}, but now holds other text")


def _with_gaps(group: Columns, conventions: Conventions) -> Iterator[Columns]:
    if not conventions.missing or group.is_bool:
        yield group
        return
    if type(group) not in (ArrayColumns, ArrowColumn) or group.place != HOST:
        raise InputError(
            "missing cannot be applied to sparse or device data; write NaN there instead"
        )
    for position, name in enumerate(group.names):
        single = group.select(np.array([position]))
        values = conventions.without_gap_values(as_arrow(single))
        if isinstance(single, ArrowColumn):
            yield replace(single, values=values)
        else:
            yield ArrowColumn((name,), values, group.nominal)


def with_labels(groups: Sequence[Columns], nominal: Set[str]) -> tuple[Columns, ...]:
    """Mark the columns that are to be taken as labels."""
    runs = (run for group in groups for run in runs_of(group, nominal))
    return tuple(replace(run, nominal=True) if run.names[0] in nominal else run for run in runs)
