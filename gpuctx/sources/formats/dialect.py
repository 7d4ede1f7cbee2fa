"""How a CSV file parts and quotes its cells, and checking that its lines keep to that."""

import csv
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpuctx.errors import InputError
from gpuctx.limits import LONGEST_ROW
from gpuctx.results.text import plural
from gpuctx.sources.formats.inputs import Options
from gpuctx.sources.formats.lines import WORD
from gpuctx.values.dates import ORDERS
from gpuctx.values.kinds import number_in

SEPARATORS = ",;\t|"
DATES = re.compile(re.sub(r"\?P<\w+>", "", "|".join(ORDERS.values())), re.IGNORECASE)
BASKETS_HINT = "if each line is a list of items, pass --format baskets (format=)"
AS_TEXT_HINT = "if quotes are ordinary text, pass --quoting none (quoting=)"
SWALLOWED = (
    "a quote opens a cell of several lines, each of which could be a row; if that is meant, pass "
    f"--quoting standard (quoting=), or {AS_TEXT_HINT}"
)


class RowError(Exception):
    """Its arguments are the position of a row's first byte, and what is wrong with the row."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoting: str | None = None  # None is standard, but for cells that may have swallowed rows
    is_padded: bool = False  # whether a space follows the header's separators

    @classmethod
    def of(cls, lines: Sequence[bytearray], options: Options) -> "Dialect":
        """Choose the separator that splits most of some first lines alike."""
        if options.separator:
            return cls(options.separator, options.quoting)
        lines = [line for line in lines if line.strip() and line[:1] != b"#"] or lines
        text = b"".join(lines)
        marks = [mark for mark in SEPARATORS if mark.encode() in text] or [","]
        merits = {own: own._merit(lines) for own in (cls(mark, options.quoting) for mark in marks)}
        best = max(merits, key=merits.__getitem__)
        is_rare = 2 * merits[best][0] < len(lines) and best.separator.encode() not in lines[0]
        if is_rare and _are_spaced(lines):
            raise InputError(
                "its columns seem to be separated by spaces; pass --separator ' ' (separator=), "
                f"or any other if there is only one, or {BASKETS_HINT}"
            )
        return best

    @property
    def is_standard(self) -> bool:
        return self.quoting in (None, "standard")

    def rows(self, lines: Sequence[bytes | bytearray]) -> tuple[list[list[str]], list[int]]:
        """Return the rows, and the line from 0 that each starts at, with one more for the end."""
        csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_ROW))
        reader = csv.reader(
            (line.decode(errors="surrogateescape") for line in lines),
            delimiter=self.separator,
            quoting=csv.QUOTE_NONE if self.quoting == "none" else csv.QUOTE_MINIMAL,
            escapechar="\\" if self.quoting == "backslash" else None,
        )
        found = [(row, reader.line_num) for row in reader]
        return [row for row, _ in found], [0, *(end for _, end in found)]

    def parse_options(self, is_checked: bool) -> Any:
        """Once rows are checked, any of another length is known to hold no data."""
        return pyarrow.csv.ParseOptions(
            delimiter=self.separator,
            quote_char=False if self.quoting == "none" else '"',
            escape_char="\\" if self.quoting == "backslash" else False,
            newlines_in_values=True,
            invalid_row_handler=(lambda row: "skip") if is_checked else None,
        )

    def has_a_row_to_a_line(self, block: bytearray) -> bool:
        """Whether any quotes are beyond doubt. It is far quicker than `whole_rows`."""
        has_escapes = self.quoting == "backslash" and b"\\" in block
        if self.quoting == "none" or not (b'"' in block or has_escapes):
            return True
        mark = f"\\x{ord(self.separator):02x}"
        cell = rf'(?:"(?:[^"\r\n]|"")*"|{self._blank}*(?:[^"{mark} \t\r\n][^{mark}\r\n]*)?)'
        text, pattern = pa.array([block], pa.large_binary()), rf"^(?:{cell}[{mark}\r\n])*$"
        return self.is_standard and bool(pc.match_substring_regex(text, pattern).true_count)

    def whole_rows(
        self, block: bytearray, width: int | None, is_last: bool, allowed: Collection[bytes] = ()
    ) -> int:
        """Return where a block's last whole row ends, or raise `RowError`.

        Given a `width`, a row must have so many cells, or be blank, or be an `allowed` line.
        """
        any_row, position = self._row("*"), 0
        row = any_row if width is None else self._row(f"{{{width - 1}}}")
        while position < len(block):
            if found := row.match(block, position):
                if width and self._could_be_rows(found[0].splitlines(), width):
                    raise RowError(position, SWALLOWED)
            elif width and (found := any_row.match(block, position)):
                (cells,), _ = self.rows(found[0].splitlines(keepends=True))
                if any(map(str.strip, cells)) and bytes(found[0]) not in allowed:
                    raise RowError(position, _ragged(found[0], len(cells), width))
            else:
                cell = self._bad_cell(block, position)
                if is_last or len(cell) > LONGEST_ROW or not self._is_open(cell):
                    raise RowError(position, self._fault(cell))
                break
            position = found.end()
        return position

    def _could_be_rows(self, lines: Sequence[bytes], width: int) -> bool:
        """Whether the lines of one row would each be one, if a cell's quotes were strays."""
        if len(lines) == 1 or self.quoting is not None:
            return False
        if width == 1 and len(lines) == 2 and lines[0] != b'"':
            return False
        mark = re.escape(self.separator).encode()
        if re.search(b'"[^"%b]+%b$' % (mark, mark), lines[0]):  # as a letter starts
            return False
        quoted = b'(?<![^%b])"(?:[^"]|"")*"(?![^%b])' % (mark, mark)
        between = mark if self.is_padded else mark + b"(?! )"  # a comma and a space are prose
        bare = (re.sub(quoted, b"", line) for line in lines if line)
        return all(len(re.findall(between, line)) == width - 1 for line in bare)

    @property
    def _blank(self) -> str:
        return "[" + " \t".replace(self.separator, "") + "]"

    def _row(self, repeats: str) -> re.Pattern[bytes]:
        """Return the pattern of a row, given how often a separator comes."""
        mark = re.escape(self.separator)
        return re.compile(rf"(?s)(?:{self._cell}{mark}){repeats}{self._cell}(?:\r\n?|\n)".encode())

    @property
    def _cell(self) -> str:
        """Text may follow a closing quote, unless that is on a later line or seems escaped."""
        mark, is_escaped = re.escape(self.separator), self.quoting == "backslash"
        escape, escaped = (r"\\", r"|\\.") if is_escaped else ("", "")
        bare = rf"(?>(?:[^{mark}{escape}\r\n]+{escaped})*)"
        one_line = rf'"(?>(?:[^"{escape}\r\n]+|""{escaped})*)"(?:(?<!\\"){bare})?'
        any_lines = rf'"(?>(?:[^"{escape}]+|""{escaped})*)"{self._blank}*'
        quoted = f'{one_line}|{any_lines}|(?!{self._blank}*"){bare}'
        return rf"(?>(?:{bare if self.quoting == 'none' else quoted})(?=[{mark}\r\n]))"

    def _bad_cell(self, block: bytearray, position: int) -> bytearray:
        """Return the rest of a block, from the first cell of a row that is not well formed."""
        good = re.compile(f"(?s)(?:{self._cell}{re.escape(self.separator)})*".encode())
        return block[next(good.finditer(block, position)).end() :]

    def _is_open(self, cell: bytearray) -> bool:
        """Whether a quoted cell goes on in the next block."""
        escaped = rb"(?s)\\." if self.quoting == "backslash" else b'""'
        return cell[:1] == b'"' and b'"' not in re.sub(escaped, b"", cell[1:]).replace(b'""', b"")

    def _fault(self, cell: bytearray) -> str:
        if cell[:1] != b'"':
            return (
                f"a space stands before a quote, which opens no cell; remove it, or {AS_TEXT_HINT}"
            )
        if self.is_standard and b'\\"' in cell.splitlines()[0]:
            return "if the backslash before a quote escapes it, pass --quoting backslash (quoting=)"
        return (
            "a quote opens and is not closed at the end of a cell; put the cell in quotes and "
            f"double those inside, or {AS_TEXT_HINT}"
        )

    def _merit(self, lines: Sequence[bytearray]) -> tuple[int, bool, int]:
        """Prefer what splits most rows alike. A comma may be decimal, so it yields on a tie."""
        widths = [len(row) for row in self.rows(lines)[0] if len(row) > 1] or [1]
        usual = max(set(widths), key=lambda width: (widths.count(width), width))
        agreeing = widths.count(usual) + (widths[0] == usual - 1)  # a header may lack one name
        return agreeing if usual > 1 else 0, self.separator != "," and usual > 1, usual


def _ragged(row: bytes, cells: int, width: int) -> str:
    shown = row.decode().strip()[:60]
    return (
        f"{shown!r} has {plural(cells, 'cell')}, but the table has {plural(width, 'column')}; mend "
        f"it, or pass --skip, --separator or --quoting, or {BASKETS_HINT}"
    )


def _are_spaced(lines: Sequence[bytearray]) -> bool:
    """Whether lines with no other separator are more likely columns than a single one of text."""
    header, *body = [WORD.findall(line) for line in lines if line.strip()] or [[]]
    words = (word.decode("latin-1") for row in [header, *body] for word in row)
    are_numbers = [number_in(word) is not None for word in words]
    if body and DATES.fullmatch(b" ".join(body[0]).decode("latin-1")):
        return False
    if len(header) < 2 or all(are_numbers):
        return all(are_numbers) and len(are_numbers) > 1 + len(body)
    alike = sum(len(row) - len(header) in (0, 1) for row in body)
    is_aligned = sum(b"  " in line.strip() for line in lines) > len(body) / 2
    return is_aligned or (alike > 0.9 * len(body) and (len(header) > 2 or any(are_numbers)))
