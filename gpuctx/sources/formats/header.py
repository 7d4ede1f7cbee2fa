"""Where the table lies in a grid of text, such as a CSV file or a sheet."""

import itertools
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError, listing
from gpuctx.results.text import plural
from gpuctx.sources.formats.inputs import check_columns
from gpuctx.values.cells import entries, spread
from gpuctx.values.dates import LIKE_A_DATE

SAMPLE_ROWS = 200
MOST_TITLE_ROWS = 20
LIKE_DATA = 0.8  # the share of headings that must be, to refuse them
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
DATE = re.compile(LIKE_A_DATE)
LONG_SCALE = 7  # so many numbers are in order by chance once in 2,500
TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    start: int  # the first row of data
    headings: list[str]
    lacks_first_heading: bool = False  # as in R's files, where that column names the rows
    notes: tuple[str, ...] = ()
    keeps_blank_rows: bool = False  # in a table of nothing but crosses, they are objects with none


def find_layout(rows: Sequence[Sequence[str]], header: bool | None) -> Header:
    """Go by the first rows, with the blank ones in their places."""
    raw, rows = rows, [[cell.strip() for cell in row] for row in rows]
    used = [at for at, row in enumerate(rows) if any(row)]
    if not used:
        raise InputError("the table has no rows")
    top = _below_titles(raw, rows, used) if header is None else used[0]
    check_columns(len(headings := list(rows[top])))
    if header is False:
        return Header(
            top,
            [f"a{column}" for column in range(len(headings))],
            keeps_blank_rows=_are_crosses(rows),
        )
    body, short = [rows[at] for at in used if at > top], False
    if len(headings) > 1 and body and all(len(row) == len(headings) + 1 for row in body):
        short = any(row[-1] for row in body)  # or else each row ends with a separator
        headings.insert(0 if short else len(headings), "")
    if header is None and _are_data(headings, [row for row in body if len(row) == len(headings)]):
        raise InputError(
            f"the first row looks like data, not column names: {listing(headings)}; pass "
            "--no-header (header=False), or --header (header=True) if they are names"
        )
    title, count = " ".join(filter(None, rows[used[0]]))[:60], plural(used.index(top), "row")
    notes = [f"Skipped {count} above the header, from {title!r}."] * (top != used[0])
    return Header(top + 1, headings, short, tuple(notes), _are_crosses(body))


def _are_crosses(body: Sequence[Sequence[str]]) -> bool:
    return {cell.lower() for row in body for cell in row} == {"x", ""}


def _below_titles(
    raw: Sequence[Sequence[str]], rows: Sequence[Sequence[str]], used: Sequence[int]
) -> int:
    """Return the header's row: the first, unless a few far emptier ones stand above a better."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = statistics.median(filled[at] for at in used)

    def is_title(row: int, header: int) -> bool:
        set_off = not all(filled[row:header]) or _is_prose(raw[row]) > _is_prose(raw[header])
        few = filled[row] <= 1 + set_off or 2 * filled[row] < filled[header]
        # Of two columns, a lone cell in the second is a heading.
        placed = bool(rows[row][0]) or filled[header] > 2
        return few and placed and filled[row] < min(filled[header], max(usual, 2))

    for above, at in enumerate(used[:MOST_TITLE_ROWS]):
        body = [rows[row] for row in used[above + 1 :]]
        is_full = filled[at] + (not rows[at][0]) >= usual
        if above and body and is_full and all(is_title(row, at) for row in used[:above]):
            columns = list(itertools.zip_longest(*body, fillvalue=""))
            heads = sum(
                bool(name) and any(cells) for name, cells in zip(rows[at], columns, strict=False)
            )
            return at if 2 * heads > filled[at] and not _are_data(rows[at], body) else used[0]
    return used[0]


def _is_prose(row: Sequence[str]) -> bool:
    return all(cell.startswith(" ") for cell in row[1:])


def _are_data(headings: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether nearly every heading is a number, a date or one of its own column's values."""
    if headings[0] in ("rownames", "Unnamed: 0"):
        return False
    named = _name_columns([float(c.replace(",", ".")) for c in headings if NUMBER.fullmatch(c)])
    votes, numbers = [], 0
    for heading, cells in zip(headings, itertools.zip_longest(*body, fillvalue=""), strict=False):
        if NUMBER.fullmatch(heading):
            votes.append(not named)
            numbers += 1
        elif heading and (
            heading in cells or (DATE.fullmatch(heading) and DATE.fullmatch(cells[0]))
        ):
            votes.append(True)
        elif heading and (
            len(set(cells)) < len(cells)
            or any(NUMBER.fullmatch(c) or DATE.fullmatch(c) for c in cells[:3])
        ):
            votes.append(False)  # and otherwise it may be one more name among names
    return len(votes) + numbers > 1 and sum(votes) >= LIKE_DATA * len(votes)


def _name_columns(numbers: Sequence[float]) -> bool:
    """Whether numbers are such as head columns: years, pandas' 0, 1, 2, or a long scale."""
    steps = {later - earlier for earlier, later in itertools.pairwise(numbers)}
    in_order = all(s > 0 for s in steps) or all(s < 0 for s in steps)
    whole = all(map(float.is_integer, numbers))
    years = whole and all(1800 <= number <= 2200 for number in numbers)
    counting = whole and steps == {1} and numbers[0] in (0, 1)
    return in_order and (years or counting or len(numbers) >= LONG_SCALE)


def filled_cells(column: pa.ChunkedArray) -> pa.Array | None:
    """Return which cells are not blank, or None if none is."""
    filled = pc.not_equal(pc.utf8_trim_whitespace(entries(column)), "")
    return spread(filled, column).combine_chunks() if filled.false_count else None


def without_blank_rows(table: pa.Table, layout: Header) -> pa.Table:
    if layout.keeps_blank_rows:
        return table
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
