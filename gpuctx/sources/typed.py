"""Reading a table's text as values, by the same rules wherever it came from."""

import contextlib
from collections.abc import Container, Iterator, Mapping, Sequence, Set
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.encoding.columns import ArrayColumns, ArrowColumn, Columns, CutColumns
from gpuctx.encoding.dictionaries import dictionary_encoded
from gpuctx.errors import InputError
from gpuctx.runtime.backend import HOST
from gpuctx.runtime.threads import cpu_threads, ordered_map
from gpuctx.sources.batches import as_arrow
from gpuctx.values.cells import Conventions, holds_text
from gpuctx.values.inference import SAMPLED_CELLS, Clues, Reading, readings_of
from gpuctx.values.kinds import ANSWERS, BITS, TEXT, TRUTH, wider

ROWS_WORTH_THREADS = 2**14


def is_text_column(column: Columns) -> bool:
    return isinstance(column, ArrowColumn) and holds_text(column.values.type)


def _text_columns(sections: Sequence[Sequence[Columns]]) -> dict[str, ArrowColumn]:
    every = (group for groups in sections for group in groups)
    return {g.names[0]: g for g in every if isinstance(g, ArrowColumn) and is_text_column(g)}


def fits_for(
    sections: Sequence[Sequence[Columns]],
    conventions: Conventions,
    settled: Container[str],
    verbatim: Set[str],
    labels: Set[str],
) -> dict[str, Clues]:
    """Return the kinds that each column of text may be, before any of its cells is seen."""

    def fit(name: str, column: ArrowColumn) -> Clues:
        if name in verbatim or column.exact:  # a file that declares labels may still mean yes or no
            return Clues(conventions, [TRUTH, BITS] * (column.ordered and name not in verbatim))
        return Clues.start(conventions, name in labels or column.ordered)

    return {
        name: fit(name, g) for name, g in _text_columns(sections).items() if name not in settled
    }


def typed(
    sections: Sequence[Sequence[Columns]],
    conventions: Conventions,
    settled: Mapping[str, Reading],
    verbatim: Set[str] = frozenset(),
    labels: Set[str] = frozenset(),
) -> tuple[list[tuple[Columns, ...]], dict[str, Reading]]:
    """Return the same columns with their text read, and how each was.

    Those in `verbatim` stay text, and those in `labels` are never numbers or dates.
    """
    text, fits = _text_columns(sections), fits_for(sections, conventions, settled, verbatim, labels)
    threads = cpu_threads() if any(g.length >= ROWS_WORTH_THREADS for g in text.values()) else 1

    def see(name: str) -> dict[str, pa.Array]:
        values = text[name].values
        if text[name].ordered:
            values = occurring(values)
        else:
            text[name] = replace(text[name], values=(values := encoded_if_repeating(values)))
        return dict(list(fits[name].see(values).items())[:1])

    for name, fit in fits.items():
        fit.glance(text[name].values)
    unsettled = [name for name, fit in fits.items() if fit.kinds]
    parsed = dict(zip(unsettled, ordered_map(see, unsettled, threads), strict=True))
    found = {name: settled[name] for name in text if name in settled} | readings_of(fits)

    def convert(name: str) -> ArrowColumn:
        return converted(text[name], found[name], parsed.pop(name, {}).get(found[name].kind))

    changing = [name for name in text if not found[name].changes_nothing]
    read = text | dict(zip(changing, ordered_map(convert, changing, threads), strict=True))
    return [
        tuple(
            c
            for g in groups
            for c in ([read[g.names[0]]] if is_text_column(g) else _with_gaps(g, conventions))
        )
        for groups in sections
    ], found


def encoded_if_repeating(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(values.type):
        return values
    sample = values[:SAMPLED_CELLS].cast(pa.large_string())
    if 2 * pc.count_distinct(sample).as_py() > max(len(sample), SAMPLED_CELLS):
        return values
    return pa.chunked_array([dictionary_encoded(values).combine_chunks()])


def occurring(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a categorical without the categories that no row has."""
    chunks = [chunk.indices.dictionary_encode() for chunk in values.chunks]
    return pa.chunked_array(
        [
            pa.DictionaryArray.from_arrays(used.indices, chunk.dictionary.take(used.dictionary))
            for used, chunk in zip(chunks, values.chunks, strict=True)
        ],
        pa.dictionary(pa.int32(), values.type.value_type),
    )


def converted(column: ArrowColumn, reading: Reading, parsed: pa.Array | None = None) -> ArrowColumn:
    if reading.changes_nothing:
        return column
    if column.exact and reading.kind == TEXT:
        return replace(column, values=reading.conventions.without_gap_values(column.values))
    cells = (
        occurring(column.values)
        if column.ordered and reading.kind not in (TEXT, ANSWERS)
        else column.values
    )
    for kind in reading.kind, *wider(reading.kind):  # new rows may need more room than the old
        with contextlib.suppress(ValueError):
            values = replace(reading, kind=kind).convert(cells, parsed)
            break
    else:
        raise InputError(
            f"column {column.names[0]!r} held {reading.kind}, but now holds other text"
        )
    is_labels = holds_text(values.type)
    return replace(
        column, values=values, nominal=is_labels, ordered=column.ordered and is_labels, exact=True
    )


def _with_gaps(group: Columns, conventions: Conventions) -> Iterator[Columns]:
    """Make the values that the user named as missing null."""
    if not conventions.missing or group.is_bool or isinstance(group, CutColumns):
        yield group
        return
    if type(group) not in (ArrayColumns, ArrowColumn) or group.place != HOST:
        raise InputError(
            "missing cannot be applied to sparse or device data; write NaN there instead"
        )
    for position, name in enumerate(group.names):
        single = group.select(np.array([position]))
        values = conventions.without_gap_values(as_arrow(single))
        yield (
            replace(single, values=values)
            if isinstance(single, ArrowColumn)
            else ArrowColumn((name,), values, group.nominal)
        )
