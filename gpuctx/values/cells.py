"""The rules for text cells that hold for every file and every dataframe."""

import contextlib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError
from gpuctx.results.text import MISSING, label

GAPS = "", MISSING
GAPS_AMONG_NUMBERS = "NA", "na", "NaN", "nan", "NAN", "NULL", "Null", "null", "N/A", "n/a", "#N/A"

REPEATING_TEXT = pa.dictionary(pa.int32(), pa.large_string())

_STORAGE_ONLY = b"gpuctx.storage_only"
_DECLARED = b"gpuctx.declared"


@dataclass(frozen=True)
class Conventions:
    """What the user has said of how cells are written."""

    decimal: str | None = None
    missing: tuple[str, ...] | None = None

    @classmethod
    def of(cls, decimal: str | None, missing: Any) -> "Conventions":
        if decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be '.' or ',', not {decimal!r}")
        if missing is not None:
            several = isinstance(missing, Iterable) and not isinstance(missing, str)
            missing = tuple(label(cell).strip() for cell in (missing if several else [missing]))
        return cls(decimal, missing)

    def gaps(self, among_numbers: bool) -> tuple[str, ...]:
        """Return the cells that are missing. A list that is empty or has "" replaces the usual."""
        if self.missing is not None and (not self.missing or "" in self.missing):
            return "", *self.missing
        return *GAPS, *(GAPS_AMONG_NUMBERS if among_numbers else ()), *(self.missing or ())

    def without_gap_values(self, values: Any) -> Any:
        """Make values such as -999 null, however they were written, in an array or a column."""
        if pa.types.is_dictionary(values.type):
            known = pa.chunked_array([c.dictionary for c in values.chunks], values.type.value_type)
            return spread(self.without_gap_values(known.combine_chunks()), values, encoded=True)
        for cell in self.missing or ():
            with contextlib.suppress(ValueError, pa.ArrowException):
                text = cell.replace(",", ".")
                gap = pa.scalar(float(text) if pa.types.is_integer(values.type) else text)
                gap = gap.cast(values.type)
                values = pc.if_else(pc.equal(values, gap), pa.scalar(None, values.type), values)
        return values


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def holds_text(kind: pa.DataType) -> bool:
    return is_text(kind.value_type if pa.types.is_dictionary(kind) else kind)


def is_repeating(kind: pa.DataType) -> bool:
    """Whether it is REPEATING_TEXT, or the same with narrower indices."""
    return bool(pa.types.is_dictionary(kind) and kind.value_type == pa.large_string())


def tidy_text(text: pa.Array, gaps: Sequence[str] = GAPS) -> pa.Array:
    """Drop padding, use one Unicode form, and make the gaps null."""
    text = pc.utf8_trim_whitespace(text)
    foreign = pc.invert(pc.string_is_ascii(text))
    if foreign.true_count:  # Arrow's own NFC takes letters apart in some supported releases
        composed = [unicodedata.normalize("NFC", cell) for cell in text.filter(foreign).to_pylist()]
        text = pc.replace_with_mask(text, foreign, pa.array(composed, text.type))
    missing = pc.is_in(text, pa.array(gaps, text.type))
    return pc.if_else(missing, pa.scalar(None, text.type), text) if missing.true_count else text


def entries(cells: pa.ChunkedArray) -> pa.Array:
    """Return the text of a column: its dictionaries end to end, or if it has none, every cell."""
    parts = [getattr(chunk, "dictionary", chunk) for chunk in cells.chunks]
    parts = [
        part if part.type == pa.large_string() else part.cast(pa.large_string()) for part in parts
    ]
    return (
        parts[0]
        if len(parts) == 1
        else pa.concat_arrays(parts or [pa.array([], pa.large_string())])
    )


def spread(values: pa.Array, cells: pa.ChunkedArray, encoded: bool = False) -> pa.ChunkedArray:
    """Return a column in which each of the `entries` of another has become a value."""
    if not pa.types.is_dictionary(cells.type):
        return pa.chunked_array([values])
    chunks, start = [], 0
    for chunk in cells.chunks:
        own = values[start : start + len(chunk.dictionary)]
        start += len(own)
        chunks.append(
            pa.DictionaryArray.from_arrays(chunk.indices, own, safe=False)
            if encoded
            else own.take(chunk.indices)
        )
    kind = pa.dictionary(cells.type.index_type, values.type) if encoded else values.type
    return pa.chunked_array(chunks, kind)


def storage_only(field: pa.Field) -> pa.Field:
    """Mark a field whose dictionary, if it has one, only saves space and has no meant order."""
    return field.with_metadata({**(field.metadata or {}), _STORAGE_ONLY: b""})


def declared(field: pa.Field) -> pa.Field:
    """Mark a field whose file says that it holds labels, and exactly which."""
    return field.with_metadata({**(field.metadata or {}), _DECLARED: b""})


def is_declared(field: pa.Field) -> bool:
    return _DECLARED in (field.metadata or ())


def is_categorical(field: pa.Field) -> bool:
    """Whether a column's dictionary lists its levels in an order of the user's choosing."""
    # The dictionary of a Polars Categorical, unlike an Enum's, is in order of arrival.
    incidental = (_STORAGE_ONLY, b"_PL_CATEGORICAL")
    marked = any(key.startswith(incidental) for key in field.metadata or ())
    return pa.types.is_dictionary(field.type) and not marked


def filtered(table: pa.Table, kept: pa.ChunkedArray) -> pa.Table:
    """Return some rows. The text of the others must not stay behind in a dictionary."""
    table = table.filter(kept)
    columns = [occurring(c).cast(c.type) if is_repeating(c.type) else c for c in table.columns]
    return pa.Table.from_arrays(columns, schema=table.schema)


def occurring(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a categorical without the categories that no row has."""
    used = [chunk.indices.dictionary_encode() for chunk in values.chunks]
    chunks = [
        pa.DictionaryArray.from_arrays(own.indices, chunk.dictionary.take(own.dictionary))
        for own, chunk in zip(used, values.chunks, strict=True)
    ]
    return pa.chunked_array(chunks, pa.dictionary(pa.int32(), values.type.value_type))
