"""Giving a column of text the type that fits all of it. Only its distinct cells are looked at."""

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError
from gpuctx.readers.cells import tidy_text

MISSING_AMONG_NUMBERS = [
    "NA",
    "na",
    "NaN",
    "nan",
    "NAN",
    "NULL",
    "Null",
    "null",
    "N/A",
    "n/a",
    "#N/A",
]
TRUTH = r"^(true|false)$"
NUMBER_LIKE = r"^[+-]?([\d.,]|inf|nan)"
WHOLE = r"^[+-]?\d+$"
CODE = r"^0\d+$"  # such as 007, which is not the same code as 7
LONG_WHOLE = r"^[+-]?\d{16,}$"


def _number_pattern(decimal: str, thousands: str) -> str:
    digits = rf"(\d+|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+)"
    return rf"^[+-]?(({digits}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf|infinity)$"


def parse_column(name: str, cells: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    """Return dictionary-encoded text as bools or numbers if all of it reads so, else as it is."""
    text = tidy_text(pa.concat_arrays([chunk.dictionary for chunk in cells.chunks]))
    gaps = pc.is_in(text, pa.array(MISSING_AMONG_NUMBERS, text.type))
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
    if not _all(text[:100], NUMBER_LIKE):
        return None
    if decimal == "," or pc.match_substring(text, ",").true_count:
        if (plain := _with_decimal_points(name, text, decimal)) is None:
            return None
        text = plain
    try:
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    is_whole = pc.equal(numbers, pc.floor(numbers))
    whole = text.filter(is_whole)
    if _matching(whole, CODE).true_count:
        return None
    if not is_whole.false_count and _all(whole, WHOLE):
        try:
            return pc.ascii_ltrim(text, "+").cast(pa.int64())
        except pa.ArrowInvalid:  # past int64, they are ids, which floats would run together
            return None
    long = pc.unique(whole.filter(_matching(whole, LONG_WHOLE)))
    return numbers if len(pc.unique(long.cast(pa.float64()))) == len(long) else None


def _with_decimal_points(name: str, text: pa.Array, decimal: str | None) -> pa.Array | None:
    """Rewrite numbers without thousands marks or decimal commas, or return None for other text."""
    other = {".": ",", ",": "."}
    fitting = [mark for mark in decimal or ".," if _all(text, _number_pattern(mark, other[mark]))]
    if len(fitting) > 1:
        example = text.filter(pc.match_substring(text, ","))[0].as_py()
        raise InputError(
            f"in column {name!r}, the comma in {example!r} may be decimal or mark thousands; "
            "name the decimal mark with --decimal (decimal=), or pass the column to --nominal"
        )
    if not fitting:
        return None
    return pc.replace_substring(pc.replace_substring(text, other[fitting[0]], ""), ",", ".")
