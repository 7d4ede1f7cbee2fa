"""Where the table lies in a grid of text, such as a CSV file or a sheet."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError, listing
from gpuctx.readers.cells import entries, spread
from gpuctx.readers.inputs import check_columns

SAMPLE_ROWS = 200
MOST_TITLE_ROWS = 20
LIKE_DATA = 0.8  # the share of headings that must be, to refuse them
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)")
TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    start: int  # the first row of data
    headings: list[str]
    lacks_first_heading: bool = False  # as in R's files, where that column names the rows
    notes: tuple[str, ...] = ()


def find_layout(rows: Sequence[Sequence[str]], header: bool | None) -> Layout:
    """Go by the first rows, with the blank ones in their places."""
    rows = [[cell.strip() for cell in row] for row in rows]
    used = [at for at, row in enumerate(rows) if any(row)]
    if not used:
        raise InputError("the table has no rows")
    top = used[0] if header is False else _below_titles(rows, used)
    check_columns(len(headings := list(rows[top])))
    if header is False:
        return Layout(top, [f"a{column}" for column in range(len(headings))])
    body, short = [rows[at] for at in used if at > top], False
    if len(headings) > 1 and body and all(len(row) == len(headings) + 1 for row in body):
        short = any(row[-1] for row in body)  # or else each row ends with a separator
        headings.insert(0 if short else len(headings), "")
    if header is None and _are_data(headings, [row for row in body if len(row) == len(headings)]):
        raise InputError(
            f"the first row looks like data, not column names: {listing(headings)}; pass "
            "--no-header (header=False), or --header (header=True) if they are names"
        )
    title = " ".join(filter(None, rows[used[0]]))[:60]
    notes = [f"Skipped what stands above the header, from {title!r}."] * (top != used[0])
    return Layout(top + 1, headings, short, tuple(notes))


def _below_titles(rows: Sequence[Sequence[str]], used: Sequence[int]) -> int:
    """Return the header's row. Above it may be single cells, or a few and then a blank row."""
    filled = [sum(map(bool, row)) for row in rows]
    widest = max(filled)
    for at in used[:MOST_TITLE_ROWS]:
        if filled[at] <= max(1, widest // 2, min(2, widest - 1) * _is_set_off(filled, at)):
            continue
        blanks = [row for row in range(at) if not filled[row]]
        near = [row for row in used if max(blanks, default=-1) < row < at]
        # A lone name that is not in the first column may just have unnamed columns beside it.
        lone = all(filled[row] == 1 and (rows[row][0] or widest > 2) for row in near)
        return (
            at
            if lone and not NUMBER.fullmatch(next(filter(None, rows[at])))
            else _first_full(filled, used, at)
        )
    return used[0]


def _is_set_off(filled: Sequence[int], at: int) -> bool:
    """Whether a blank row comes before any row with over two cells, and a fuller row after it."""
    after = list(itertools.dropwhile(lambda count: 0 < count <= 2, filled[at:]))
    return bool(after and not after[0])


def _first_full(filled: Sequence[int], used: Sequence[int], stop: int) -> int:
    """Return the first row with over one cell before `stop`, or else the very first."""
    return next((at for at in used if at < stop and filled[at] > 1), used[0])


def _are_data(headings: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether nearly every heading is a number, or one of its own column's values."""
    numbers = [float(cell.replace(",", ".")) for cell in headings if NUMBER.fullmatch(cell)]
    steps = list(itertools.pairwise(numbers))  # years, say, or the 0, 1, 2 that pandas writes
    in_order = len(steps) > 1 and (all(a < b for a, b in steps) or all(a > b for a, b in steps))
    in_order |= numbers == [0, 1]
    alike = [
        not in_order if NUMBER.fullmatch(heading) else heading in column
        for heading, column in zip(headings, zip(*body, strict=True), strict=False)
        if heading
    ]
    return len(alike) > 1 and sum(alike) >= LIKE_DATA * len(alike)


def filled_cells(column: pa.ChunkedArray) -> pa.Array | None:
    """Return which cells are not blank, or None if none is."""
    filled = pc.not_equal(pc.utf8_trim_whitespace(entries(column)), "")
    return spread(filled, column).combine_chunks() if filled.false_count else None


def without_blank_rows(table: pa.Table) -> pa.Table:
    filled = None
    for column in table.columns:
        if (own := filled_cells(column)) is None:
            return table
        if not (filled := own if filled is None else pc.or_(filled, own)).false_count:
            return table
    return table.filter(filled)


def totals_notes(table: pa.Table) -> list[str]:
    """Point out a last row that is labelled as one of totals."""
    for column in table[-1:].columns[:3]:
        if (cell := "".join(column.to_pylist()).strip()) and TOTAL.fullmatch(cell):
            return [f"The last row has {cell!r}, and is read as data; if it is a sum, remove it."]
    return []
