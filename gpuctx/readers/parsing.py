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
OTHER_MARK = {".": ",", ",": "."}
SAMPLED_CELLS = 1000
TRUTH = r"^(true|false)$"
NUMBER_LIKE = r"^[+-]?([\d.,]|inf|nan)"
WHOLE = r"^[+-]?\d+$"
CODE = r"^0\d+$"  # such as 007, which is not the same code as 7
LONG_WHOLE = r"^[+-]?\d{16,}$"


def _number_pattern(decimal: str) -> str:
    thousands = OTHER_MARK[decimal]
    digits = rf"(\d+|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+)"
    return rf"^[+-]?(({digits}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf|infinity)$"


def parse_column(
    name: str, cells: pa.ChunkedArray, decimal: str | None, shown: set[str]
) -> pa.ChunkedArray:
    """Return dictionary-encoded text as bools or numbers if all of it reads so, else as it is.

    `decimal` is the mark that the user named, and `shown` are those that the file's columns show.
    """
    text = _without_gaps(pa.concat_arrays([chunk.dictionary for chunk in cells.chunks]))
    if text.null_count == len(text):
        return cells
    values = (
        pc.equal(pc.ascii_lower(text), "true")
        if _all(text, TRUTH)
        else _numbers(name, text, decimal, shown)
    )
    if values is None:
        return cells
    chunks, start = [], 0
    for chunk in cells.chunks:
        chunks.append(values[start : start + len(chunk.dictionary)].take(chunk.indices))
        start += len(chunk.dictionary)
    return pa.chunked_array(chunks)


def marks_shown(cells: pa.ChunkedArray) -> set[str]:
    """Return the decimal mark of a column whose first cells are numbers by that mark alone."""
    text = _without_gaps(next(c for c in cells.chunks if len(c)).dictionary[:SAMPLED_CELLS])
    if not _matching(text, r"\d[.,]\d").true_count:
        return set()
    fitting = {mark for mark in OTHER_MARK if _all(text, _number_pattern(mark))}
    return fitting if len(fitting) == 1 else set()


def _without_gaps(text: pa.Array) -> pa.Array:
    text = tidy_text(text)
    gaps = pc.is_in(text, pa.array(MISSING_AMONG_NUMBERS, text.type))
    return pc.if_else(gaps, pa.scalar(None, text.type), text)


def _matching(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, pattern, ignore_case=True)


def _all(text: pa.Array, pattern: str) -> bool:
    """Whether every cell that is not null matches. The first few usually settle it."""
    return not (_matching(text[:100], pattern).false_count or _matching(text, pattern).false_count)


def _numbers(name: str, text: pa.Array, decimal: str | None, shown: set[str]) -> pa.Array | None:
    if not _all(text[:100], NUMBER_LIKE):
        return None
    if decimal == "," or "," in shown or pc.match_substring(text, ",").true_count:
        if (mark := _decimal_mark(name, text, decimal, shown)) is None:
            return None
        text = pc.replace_substring(pc.replace_substring(text, OTHER_MARK[mark], ""), ",", ".")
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


def _decimal_mark(name: str, text: pa.Array, decimal: str | None, shown: set[str]) -> str | None:
    """Return the decimal mark by which all the cells are numbers, if there is one."""
    fitting = [mark for mark in decimal or OTHER_MARK if _all(text, _number_pattern(mark))]
    marked = text.filter(_matching(text, "[.,]"))
    if len(fitting) < 2 or not len(marked):
        return fitting[0] if fitting else None
    example = marked[0].as_py()
    # A point is too often decimal to be read as thousands on another column's word.
    if shown == {"."} or (shown == {","} and "," in example):
        return next(iter(shown))
    raise InputError(
        f"in column {name!r}, the {'comma' if ',' in example else 'point'} in {example!r} may be "
        "decimal or mark thousands; name the decimal mark with --decimal (decimal=), or pass the "
        "column to --nominal"
    )
