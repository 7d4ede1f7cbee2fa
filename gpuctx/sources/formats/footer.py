"""What may stand below a table in a CSV file or a sheet: footnotes, and a row of sums."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from gpuctx.values.cells import entries, holds_text, spread
from gpuctx.values.kinds import number_in

TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
FOOTNOTE = re.compile(r"(?i)([*†‡©]|# |((data )?sources?|notes?) ?:).*[^\W\d]")
MOST_FOOTNOTES = 30
PHRASE = re.compile(r"(?=.*[^\W\d]{3})\S.* \S")
FEWEST_SUMS = 2  # one can agree by chance
FEWEST_TERMS = 3  # of a sum with no label

KEEP_TOTALS = "to keep such rows, pass --keep-totals (keep_totals=)."

Row: TypeAlias = Sequence[str]


def end_of_table(rows: Sequence[Row], width: int, separator: str) -> int:
    """Return the position after the last row that is neither blank nor a footnote.

    A footnote is a phrase alone on its line. A row of data could be that too, so it must also start
    as footnotes do, or have too few cells, or follow a blank line or a footnote.
    """
    end = len(rows)
    for at in reversed(range(max(0, end - MOST_FOOTNOTES) if width > 1 else end, end)):
        if not any(map(str.strip, row := rows[at])):
            continue
        text, above = separator.join(row).strip().rstrip(separator), rows[at - 1] if at else row
        is_lone = not any(map(str.strip, row[1:]))
        is_as_above = len(row) == len(above) == width and is_padded(above)
        is_prose = separator == " " or (is_padded(row) and not is_as_above)
        is_marked = FOOTNOTE.match(text) and " " in text and (is_lone or is_prose)
        if not is_marked and not (is_lone and PHRASE.match(text)):
            break
        if is_marked or len(row) != width or not any(map(str.strip, above)):
            end = at
    while end and not any(map(str.strip, rows[end - 1])):
        end -= 1
    return end


def is_padded(row: Row) -> bool:
    """Whether a space follows each separator, as in prose."""
    return any(row[1:]) and all(cell[0] == " " for cell in row[1:] if cell)


def last_row_note(label: str, column: str) -> str:
    return (
        f"The last row has {label.strip()!r} in column {column!r}, and is read as data; "
        "if it is a sum, pass --skip -1 (skip=)."
    )


def label_of_totals(row: Row) -> str | None:
    return next((cell for cell in row if TOTAL.fullmatch(cell.strip())), None)


def may_be_sums(last: Row, above: Sequence[Row], decimal: str) -> bool:
    """Whether it is worth adding up a table's columns, going by some rows just above its last."""

    def is_large(column: int) -> bool:
        total, terms = abs(number_in(last[column], decimal) or 0), []
        for row in above:
            if len(row) == len(last) and (term := number_in(row[column], decimal)):
                if abs(term) >= total:
                    return False
                terms.append(term)
        if len(terms) < FEWEST_TERMS:
            return False
        return min(terms) * max(terms) < 0 or total >= 0.99 * abs(sum(terms))  # or some may cancel

    if label_of_totals(last):
        return True
    return sum(map(is_large, range(len(last)))) >= FEWEST_SUMS


def are_sums(last: Row, tables: Iterable[pa.Table], decimal: str) -> bool:
    """Whether some numbers are the sums of the same columns in the rows above.

    Some of a row of totals may be means or rates, so half of its numbers are enough.
    """
    sums, terms = np.zeros(len(last)), np.zeros(len(last))
    for table in tables:
        for at, column in enumerate(table.columns):
            numbers = numbers_in(column, decimal)
            sums[at], terms[at] = sums[at] + numbers.sum(), terms[at] + np.count_nonzero(numbers)
    agreeing = telling = 0
    for cell, found, count in zip(last, sums, terms, strict=True):
        digits = re.search(rf"[{decimal}](\d+)", cell)
        rounding = 10.0 ** -len(digits[1]) * (1 + math.sqrt(count)) / 2 if digits else 0
        allowed = min(rounding, abs(found) / 100)
        if math.isclose(number_in(cell, decimal) or 0, found, abs_tol=allowed):
            agreeing, telling = agreeing + 1, telling + bool(count > 1)
    return telling >= FEWEST_SUMS and 2 * agreeing >= len(last)


def numbers_in(column: pa.ChunkedArray, decimal: str) -> np.ndarray:
    """Return a column as float64, with 0 for any cell that is no number."""
    if holds_text(column.type):
        cells = entries(column).to_pylist()
        column = spread(
            pa.array([number_in(cell or "", decimal) for cell in cells], pa.float64()), column
        )
    return np.asarray(column.cast(pa.float64(), safe=False).fill_null(0).to_numpy())
