"""CSV files, as columns of text. Blocks of lines are parsed in parallel."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.csv

from gpuctx.kernels import choose
from gpuctx.results.text import plural
from gpuctx.runtime.backend import HOST
from gpuctx.runtime.threads import cpu_threads, ordered_map
from gpuctx.sources.formats.csv_blocks import BlockParser
from gpuctx.sources.formats.dialect import Dialect, RowError
from gpuctx.sources.formats.footer import (
    FEWEST_SUMS,
    KEEP_TOTALS,
    are_sums,
    end_of_table,
    is_padded,
    label_of_totals,
    last_row_note,
    may_be_sums,
)
from gpuctx.sources.formats.header import SAMPLE_ROWS, Header, find_header, header_row
from gpuctx.sources.formats.inputs import Input, Options, at_line
from gpuctx.sources.formats.lines import FIRST_BLOCK_BYTES, Lines, start_of_last
from gpuctx.sources.formats.tables import TablePart
from gpuctx.sources.parts import BATCH_BYTES
from gpuctx.values.cells import REPEATING_TEXT, storage_only
from gpuctx.values.kinds import number_in

MOST_THREADS = 8  # each has two blocks in hand
REPEATS_NOTE = "Skipped the rows that repeat the header."
SUMS_NOTE = f"Left out the last row, whose numbers are the sums of those above; {KEEP_TOTALS}"


def open_csv(file: Input, options: Options, is_sheet: bool = False) -> "CsvPart":
    """Find the separator and the header, from the first lines."""
    lines = Lines.of(file, options)
    head = lines.head(SAMPLE_ROWS)
    if not is_sheet and any(b"\0" in line for line in head):
        raise UnicodeError
    dialect = Dialect.of(head, options)
    rows, starts = dialect.rows(head)
    if len(head) >= SAMPLE_ROWS and len(rows) > 1:  # the last may have been cut short
        rows.pop()
    top = header_row(rows, options.header, dialect.separator)
    dialect = replace(dialect, is_padded=is_padded(rows[top]))
    start, end = (sum(map(len, head[: starts[at]])) for at in (top, top + 1))
    with _at_its_line(lines, start):
        text = bytearray().join(head)
        dialect.whole_rows(text[start:end], len(rows[top]), is_last=True)
        if b'\\"' in text:  # an escaped quote would make what follows mislead
            dialect.whole_rows(text[start:], None, is_last=False)
    numbers = range(len(rows) + 1) if is_sheet else starts
    header = find_header(rows, top, numbers, dialect.separator, options)
    above = list(map(bytes, head[: starts[top if options.header is False else top + 1]]))
    return CsvPart(
        file, _schema_of(header), lines, dialect, replace(header, body=[]),
        set(above), sum(map(len, above)),
        options.decimal or ("," if dialect.separator == ";" else "."), options.keep_totals,
        likely_length=file.likely_bytes * len(rows) // sum(map(len, head)), notes=header.notes,
        unheaded_from=starts[top + 1] + 1 if header.lacks_first_heading else None,
    )  # fmt: skip


def _schema_of(header: Header) -> pa.Schema:
    """A dictionary speeds up all that follows, unless the cells hardly repeat."""
    fields = []
    for at, heading in enumerate(header.headings):
        is_varied = len({row[at] for row in header.body}) > max(20, 0.9 * len(header.body))
        name = heading.encode(errors="surrogateescape").decode(errors="replace")
        fields.append(pa.field(name, pa.large_string() if is_varied else REPEATING_TEXT))
    return pa.schema(map(storage_only, fields))


@contextlib.contextmanager
def _at_its_line(lines: Lines, start: int) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        position, cause = error.args
        raise at_line(lines.number_at(start + position), cause) from None


@dataclass
class CsvPart(TablePart):
    lines: Lines
    dialect: Dialect
    header: Header
    above: set[bytes]  # the lines before the rows, which `cat` leaves among them
    start: int  # the first byte below the header
    decimal: str
    keeps_totals: bool
    footer_lines: int | None = None  # known once the end has been read

    def _read(self, positions: Sequence[int], size: float) -> Iterator[pa.Table]:
        "".join(self.header.headings[at] for at in positions).encode()  # which refuses bad bytes
        threads = min(cpu_threads(), MOST_THREADS) if size >= BATCH_BYTES else 1
        return self._tables(positions, threads, self.footer_lines)

    def _tables(
        self, positions: Sequence[int], threads: int, footer_lines: int | None
    ) -> Iterator[pa.Table]:
        """Each block is tried alone, as if it starts a row. Those in doubt are checked in order."""
        kernels = choose(HOST, self.likely_length, len(positions))
        parser = BlockParser(self.dialect, self.header, self.own.types, positions, kernels)

        def attempt(item: tuple[bytearray, bool]) -> tuple[bytearray, bool, pa.Table | None]:
            block, is_last = item
            return block, is_last, None if is_last else parser.quickly(block)

        start, rest = self.start, bytearray()  # a row that the block before left open
        for block, is_last, table in ordered_map(attempt, self._blocks(), threads):
            if is_last:
                block = self._without_footer(rest + block, footer_lines)
                table = parser.quickly(block)
            elif rest:
                block, table = rest + block, None
            if table is None:
                with _at_its_line(self.lines, start):
                    end = self.dialect.whole_rows(block, len(self.own), is_last, self.above)
                block, rest = block[:end], block[end:]
                table = parser.checked(block)
            if parser.met_the_header and REPEATS_NOTE not in self.notes:
                self.notes += (REPEATS_NOTE,)
            start += len(block)
            yield table

    def _blocks(self) -> Iterator[tuple[bytearray, bool]]:
        """Yield each block, and whether it is the last. That has some lines, and not many more."""
        held = bytearray()
        for block in self.lines.blocks(self.start):
            if not held or not start_of_last(SAMPLE_ROWS, block):
                if start := start_of_last(SAMPLE_ROWS, held):
                    yield held[:start], False
                held = held[start:] + block
            else:
                yield held, False
                held = block
        if len(held) > FIRST_BLOCK_BYTES and (start := start_of_last(SAMPLE_ROWS, held)):
            held, before = held[start:], held
            del before[start:]
            yield before, False
        yield held, True

    def _without_footer(self, block: bytearray, footer_lines: int | None) -> bytearray:
        lines = block.splitlines(keepends=True)
        if footer_lines is None:
            self.footer_lines = footer_lines = self._find_footer(lines)
        return bytearray().join(lines[: len(lines) - footer_lines])

    def _find_footer(self, lines: list[bytearray]) -> int:
        """Return how many of the last lines are not data, and note what they are."""
        rows, starts = self.dialect.rows(lines)
        end = end_of_table(rows, len(self.own), self.dialect.separator)
        if below := [text for row in rows[end:] if (text := " ".join(row).strip())]:
            count = plural(len(below), "row")
            self.notes += (f"Skipped {count} below the table, from {below[0][:60]!r}.",)
        elif self.header.keeps_blank_rows:
            return 0
        if end and len(last := rows[end - 1]) == len(self.own) and not self.keeps_totals:
            if self._are_sums(last, rows[: end - 1], len(lines) - starts[end - 1]):
                self.notes += (SUMS_NOTE,)
                end -= 1
            elif label := label_of_totals(last):
                self.notes += (last_row_note(label, list(self.fields)[last.index(label)]),)
        return len(lines) - starts[end]

    def _are_sums(self, last: Sequence[str], above: Sequence[Sequence[str]], lines: int) -> bool:
        """Where the rows just above leave a doubt, add up all but the last few lines."""
        if not may_be_sums(last, above, self.decimal):
            return False
        numeric = [at for at, cell in enumerate(last) if number_in(cell, self.decimal) is not None]
        cells, tables = [last[at] for at in numeric], self._tables(numeric, 1, lines)
        return len(numeric) >= FEWEST_SUMS and are_sums(cells, tables, self.decimal)
