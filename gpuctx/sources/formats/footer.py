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
FOOTNOTE = re.compile(
    r"([*†‡#©]|\(?[\da-z]\)|\[\d\]|(data )?sources?\b|notes?\b).* \S", re.IGNORECASE
)
PHRASE = re.compile(r"(?=.*[^\W\d]{3})\S.* \S")
FEWEST_SUMS = 2  # one can agree by chance
FEWEST_TERMS = 3  # of a sum with no label

KEEP_TOTALS = "to keep such rows, pass --keep-totals (keep_totals=)."
IF_IT_IS_A_SUM = "if it is a sum, pass --skip -1 (skip=)."

Row: TypeAlias = Sequence[str]


def end_of_table(rows: Sequence[Row], width: int, separator: str) -> int:
    """Return the position after the last row that is neither blank nor a footnote.

    A footnote is a phrase that stands alone on its line. A row of data could be that too, so it
    must also start as footnotes do, or have too few cells, or follow a blank line or a footnote.
    """

    def is_alone(row: Row) -> bool:
        others = [cell for cell in row[1:] if cell.strip()]
        return separator == " " or all(cell[0] == " " for cell in others)

    end = len(rows)
    for at in reversed(range(len(rows))):
        text = separator.join(row := rows[at]).strip().rstrip(separator)
        is_phrase = width > 1 and is_alone(row) and PHRASE.match(text)
        if any(map(str.strip, row)) and not is_phrase:
            break
        is_lone = not any(map(str.strip, row[1:]))
        is_set_off = at > 0 and not any(map(str.strip, rows[at - 1]))
        is_footnote = FOOTNOTE.match(text) and (is_lone or len(row) != width or ":" in row[0])
        if is_footnote or (is_lone and (len(row) != width or is_set_off)):
            end = at
    while end and not any(map(str.strip, rows[end - 1])):
        end -= 1
    return end


def label_of_totals(row: Row) -> str | None:
    return next((cell.strip() for cell in row if TOTAL.fullmatch(cell.strip())), None)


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
        if math.isclose(number_in(cell, decimal) or 0, found, abs_tol=rounding):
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
