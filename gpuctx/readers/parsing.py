"""Giving a column of text the type that fits all of it. Only its distinct cells are looked at."""

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError
from gpuctx.readers.cells import tidy_text

MISSING_AMONG_NUMBERS = r"^(na|nan|null|n/a|#n/a)$"
TRUTH = r"^(true|false)$"
WHOLE = r"^[+-]?\d+$"
CODE = r"^0\d+$"  # such as 007, which is not the same code as 7
LONG_WHOLE = r"^[+-]?\d{16,}$"


def _number_pattern(decimal: str, thousands: str) -> str:
    digits = rf"(\d+|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+)"
    return rf"^[+-]?(({digits}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf|infinity)$"


def parse_column(name: str, cells: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    """Return dictionary-encoded text as bools or numbers if all of it reads so, else as it is."""
    text = tidy_text(pa.concat_arrays([chunk.dictionary for chunk in cells.chunks]))
    gaps = _matching(text, MISSING_AMONG_NUMBERS)
    text = pc.if_else(gaps, pa.scalar(None, text.type), text)
    if text.null_count == len(text):
        return cells
    values = (
        pc.equal(pc.ascii_lower(text), "true")
        if _all(text, TRUTH)
        else _numbers(name, text, decimal)
    )
    if values is None:
        return cells
    chunks, start = [], 0
    for chunk in cells.chunks:
        chunks.append(values[start : start + len(chunk.dictionary)].take(chunk.indices))
        start += len(chunk.dictionary)
    return pa.chunked_array(chunks)


def _matching(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, pattern, ignore_case=True)


def _all(text: pa.Array, pattern: str) -> bool:
    """Whether every cell that is not null matches. The first few usually settle it."""
    return not (_matching(text[:100], pattern).false_count or _matching(text, pattern).false_count)


def _numbers(name: str, text: pa.Array, decimal: str | None) -> pa.Array | None:
    has_commas = bool(pc.match_substring(text, ",").true_count)
    marks = decimal or (".," if has_commas else ".")
    other = {".": ",", ",": "."}
    fitting = [mark for mark in marks if _all(text, _number_pattern(mark, other[mark]))]
    if not fitting or _matching(text, CODE).true_count:
        return None
    if len(fitting) > 1:
        example = text.filter(pc.match_substring(text, ","))[0].as_py()
        raise InputError(
            f"in column {name!r}, the comma in {example!r} may be decimal or mark thousands; "
            "name the decimal mark with --decimal (decimal=), or pass the column to --nominal"
        )
    if has_commas or fitting == [","]:
        text = pc.replace_substring(pc.replace_substring(text, other[fitting[0]], ""), ",", ".")
    if _all(text, WHOLE):
        try:
            return pc.ascii_ltrim(text, "+").cast(pa.int64())
        except pa.ArrowInvalid:  # past int64, they are ids, which floats would run together
            return None
    numbers = text.cast(pa.float64())
    long = _matching(text, LONG_WHOLE)
    distinct = (pc.count_distinct(cells.filter(long)).as_py() for cells in (text, numbers))
    return numbers if len(set(distinct)) == 1 else None
