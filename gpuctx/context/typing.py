"""Reading a table's text as values, by the same rules wherever it came from."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.backend import HOST, cpu_threads
from gpuctx.context.columns import ArrayColumns, ArrowColumn, Columns
from gpuctx.context.sources import as_arrow
from gpuctx.errors import InputError
from gpuctx.kernels.threads import ordered_map
from gpuctx.readers.cells import Conventions, holds_text
from gpuctx.readers.fitting import SAMPLED_CELLS, Fit, Reading, readings_of
from gpuctx.readers.kinds import BITS, TRUTH

ROWS_WORTH_THREADS = 2**14


def is_text_column(column: Columns) -> bool:
    return isinstance(column, ArrowColumn) and holds_text(column.values.type)


def fit_for(
    column: ArrowColumn, conventions: Conventions, verbatim: bool, labels: bool = False
) -> Fit:
    """Return the kinds that a column may be, before any of its cells is seen."""
    if verbatim or column.exact:  # a file that declares labels may still mean yes or no
        return Fit(conventions, [TRUTH, BITS] * (column.ordered and not verbatim))
    return Fit.start(conventions, labels or column.ordered)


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
    text = {
        g.names[0]: g
        for groups in sections
        for g in groups
        if isinstance(g, ArrowColumn) and is_text_column(g)
    }
    fits = {
        n: fit_for(g, conventions, n in verbatim, n in labels)
        for n, g in text.items()
        if n not in settled
    }
    threads = cpu_threads() if any(g.length >= ROWS_WORTH_THREADS for g in text.values()) else 1

    def see(name: str) -> dict[str, pa.Array]:
        fits[name].glance(values := text[name].values)
        if fits[name].kinds:
            text[name] = replace(text[name], values=(values := encoded_if_repeating(values)))
        return dict(list(fits[name].see(values).items())[:1])

    parsed = dict(zip(fits, ordered_map(see, fits, threads), strict=True))
    found = {name: settled[name] for name in text if name in settled} | readings_of(fits)

    def convert(name: str) -> ArrowColumn:
        return converted(text[name], found[name], parsed.pop(name, {}).get(found[name].kind))

    read = dict(zip(text, ordered_map(convert, text, threads), strict=True))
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
    return pa.chunked_array([values.dictionary_encode().combine_chunks()])


def converted(column: ArrowColumn, reading: Reading, parsed: pa.Array | None = None) -> ArrowColumn:
    if reading.changes_nothing:
        return column
    try:
        values = reading.convert(column.values, parsed)
    except ValueError as error:
        raise InputError(
            f"column {column.names[0]!r} held {reading.kind}, but now holds other text"
        ) from error
    is_labels = holds_text(values.type)
    return replace(
        column, values=values, nominal=is_labels, ordered=column.ordered and is_labels, exact=True
    )


def _with_gaps(group: Columns, conventions: Conventions) -> Iterator[Columns]:
    """Make the numbers that the user named as missing null."""
    if not conventions.missing or group.is_bool:
        yield group
        return
    if type(group) not in (ArrayColumns, ArrowColumn) or group.place != HOST:
        raise InputError(
            "missing cannot be applied to sparse or device data; write NaN there instead"
        )
    for position, name in enumerate(group.names):
        single = group.select(np.array([position]))
        values = as_arrow(single)
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            yield ArrowColumn((name,), conventions.without_gap_numbers(values), group.nominal)
        else:
            yield single
