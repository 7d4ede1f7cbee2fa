"""Where the table starts in a CSV file or a sheet: comments, titles and the header."""

import itertools
import re
import statistics
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from gpuctx.errors import InputError, listing
from gpuctx.results.text import plural
from gpuctx.results.writers import GUARDED
from gpuctx.sources.formats.footer import end_of_table, is_padded
from gpuctx.sources.formats.inputs import Options, at_line, check_columns
from gpuctx.values.cells import GAPS
from gpuctx.values.dates import LIKE_A_DATE
from gpuctx.values.kinds import number_in

SAMPLE_ROWS = 200
MOST_TITLE_ROWS = 20
LIKE_DATA = 0.8  # the share of headings that must be, to refuse them
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
DATE = re.compile(LIKE_A_DATE)
LONG_SCALE = 7  # so many numbers are in order by chance once in 2,500
MOST_SUBHEADINGS = 3
UNIT_OR_WORD = re.compile(r"[^\W\d]|[%‰°$€£¥]")


@dataclass(frozen=True)
class Header:
    headings: list[str]
    body: list[list[str]]  # the first rows of data
    notes: tuple[str, ...]
    keeps_blank_rows: bool  # in a table of nothing but crosses, they are objects with none
    lacks_first_heading: bool = False  # as in R's files, where that column names the rows
    may_repeat: Sequence[list[str]] = ()  # itself and its titles, if they are sure to be no data


def header_row(raw: Sequence[Sequence[str]], header: bool | None, separator: str = ",") -> int:
    """Return which of some first rows is the header or, with none, the first row of data."""
    rows = [[cell.strip() for cell in row] for row in raw]
    if not (used := [at for at, row in enumerate(rows) if any(row)]):
        raise InputError("the table has no rows")
    if not header:
        used = used[_comments([raw[at] for at in used], header is None, separator) :]
    return _below_titles(raw, rows, used) if header is None else used[0]


def find_header(
    rows: Sequence[Sequence[str]], top: int, lines: Sequence[int], separator: str, options: Options
) -> Header:
    """Go by some first rows, given the `header_row` and the line from 0 that each row starts at."""
    check_columns(len(headings := [re.sub(GUARDED, r"\1", cell).strip() for cell in rows[top]]))
    end = end_of_table(rows, len(headings), separator)
    below = {at: [cell.strip() for cell in rows[at]] for at in range(top + 1, end)}
    titles = [cells for row in rows[:top] if any(cells := [cell.strip() for cell in row])]
    below = {
        at: row
        for at, row in below.items()
        if any(row) and row not in (headings, *titles[-MOST_TITLE_ROWS:])
    }
    notes = tuple(_notes(titles, headings, list(below.values()), separator, options))
    if options.header is False:
        body = [row for row in (headings, *below.values()) if len(row) == len(headings)]
        return Header([f"a{at}" for at in range(len(headings))], body, notes, _are_crosses(body))
    is_short = False
    if len(headings) > 1 and {len(row) for row in below.values()} == {len(headings) + 1}:
        is_short = any(row[-1] for row in below.values())  # or else each ends with a separator
        headings.insert(0 if is_short else len(headings), "")
    body = [row for row in below.values() if len(row) == len(headings)]
    if options.header is None and _are_data(headings, body):
        raise InputError(
            f"the first row looks like data, not column names: {listing(headings)}; pass "
            "--no-header (header=False), or --header (header=True) if they are names"
        )
    gaps = set(options.conventions.gaps(among_numbers=True))
    if options.header is None and (count := _subheadings(body, gaps)):
        first, last = min(below), list(below)[count - 1]
        skip = ",".join(str(line + 1) for line in range(lines[first], lines[last + 1]))
        raise at_line(
            lines[first],
            f"{listing(filter(None, body[0]), 4)} stands above numbers or dates, as units or a "
            f"second header would; leave it out with --skip {skip} (skip=), "
            "or pass --header if it is data",
        )
    own = [headings, *(row for row in titles if len(row) == len(headings))]
    may_repeat = own if _may_repeat(headings, body) else []
    return Header(headings, body, notes, _are_crosses(body), is_short, may_repeat)


def _may_repeat(headings: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Some heading must be a word that its column does not hold."""
    if len(headings) == 1 and not all(_is_value(cell) for (cell,) in body):
        return False
    words = (at for at, name in enumerate(headings) if name and not _is_value(name))
    return any(all(row[at] != headings[at] for row in body) for at in words)


def _are_crosses(body: Sequence[Sequence[str]]) -> bool:
    cells = set(itertools.chain(*body))
    return {cell.lower() for cell in cells} == {"x", ""}


def _notes(
    above: Sequence[Sequence[str]], headings: Sequence[str], body: Sequence[Sequence[str]],
    separator: str, options: Options,
) -> Iterator[str]:  # fmt: skip
    if titles := [" ".join(filter(None, row)) for row in above]:
        yield f"Skipped {plural(len(titles), 'row')} above the header, from {titles[0][:60]!r}."
    if re.search("[\udc80-\udcff]", "".join(headings)):
        yield "Some headings are not in the file's encoding; name it with --encoding (encoding=)."
    cells = itertools.chain(*body) if separator == ";" and not options.decimal else ()
    marked = [cell for cell in cells if re.fullmatch(r"-?\d*[.,][\d.,]+", cell)]
    if marked and all(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell) for cell in marked):
        point = f"The point in {marked[0]!r}"
        yield f"{point} is read as decimal; if it marks thousands, pass --decimal ,"


def _is_value(cell: str) -> bool:
    return number_in(cell) is not None or bool(DATE.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return bool(UNIT_OR_WORD.search(cell)) and not _is_value(cell)


def _comments(rows: Sequence[Sequence[str]], has_header: bool, separator: str) -> int:
    """Return how many first rows are comments. A header or a row of data may start with # too."""
    width = statistics.mode(map(len, [row for row in rows if not row[0].startswith("#")] or rows))
    for at, (row, below) in enumerate(itertools.pairwise(rows)):
        if not row[0].startswith("#"):
            return at
        is_full = width - 1 <= len(row) <= width and 2 * sum(map(bool, row)) > width
        is_prose = (is_padded(row) and not is_padded(below)) or ": " in row[0]
        is_remark = bool(re.match("# (?!of )", separator.join(row)))
        if is_remark and has_header and not below[0].startswith("# "):  # or else it is a heading
            heads = separator == " " or width == 1 or _subheadings(rows[at + 1 :], set(GAPS))
            is_remark = bool(heads) and not _are_data(below, rows[at + 2 :])
        if is_full and not (is_prose or is_remark):
            return at
    return len(rows) - 1


def _subheadings(body: Sequence[Sequence[str]], gaps: Set[str]) -> int:
    """Return how many first rows have words where all later rows have numbers or dates.

    One such word may be a stray, so it also takes an empty cell or another word out of place.
    """
    body = [row for row in body if len(row) == len(body[0])]
    start = max(0, min(MOST_SUBHEADINGS, len(body) - 2))
    for count, row in enumerate(body[:start]):
        values, later = sum(map(_is_value, row)), body[start:]
        words = [at for at, cell in enumerate(row) if _is_word(cell) and cell not in gaps]
        if len(words) <= values or any(own[at] == row[at] for own in later for at in words):
            return count
        below = [[own[at] for own in later if own[at] not in gaps] for at in words]
        above_values = sum(bool(cells) and all(map(_is_value, cells)) for cells in below)
        odd = sum(len(set(cells)) < len(cells) or all(map(_is_value, cells)) for cells in below)
        if above_values <= values or odd + row.count("") < 2:
            return count
    return start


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
        body = [
            rows[row] for row in used[above + 1 :] if rows[row] not in (rows[at], rows[used[0]])
        ]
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
