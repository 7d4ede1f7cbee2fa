"""CSV files, as columns of text."""

import codecs
import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpuctx.errors import InputError
from gpuctx.limits import LONGEST_ROW
from gpuctx.results.text import plural
from gpuctx.runtime.threads import cpu_threads, ordered_map
from gpuctx.sources.formats import lines
from gpuctx.sources.formats.header import (
    SAMPLE_ROWS,
    Header,
    find_layout,
    totals_notes,
    without_blank_rows,
)
from gpuctx.sources.formats.inputs import Input, Loaded, Options, at_line
from gpuctx.values.cells import entries, storage_only

SEPARATORS = ",;\t|"
BLOCK_BYTES = LONGEST_ROW  # a row must fit in one block
MOST_THREADS = 8  # each has two blocks in hand
REPEATING = pa.dictionary(pa.int32(), pa.string())
SPACED_QUOTE = re.compile(' +"')
BASKETS_HINT = "if each line is a list of items, pass --format baskets (format=)"


def read_csv(file: Input, options: Options) -> Loaded:
    text = CsvFile.of(file, options)
    try:
        table = text.whole()
    except RaggedError:
        table = text.checked().whole()
    text.check_quotes(table)
    text.check_row_names(table)
    return Loaded(table, notes=(*text.layout.notes, *totals_notes(table)))


class RaggedError(Exception):
    """Arrow met a row of another length, which `CsvFile.checked` finds or shows to be blank."""


@dataclass(frozen=True)
class CsvFile:
    file: Input
    encoding: str
    separator: str
    layout: Header
    skipped_lines: int
    types: Sequence[pa.DataType]
    has_quotes: bool  # or may have
    ends_lines_with_feeds: bool
    is_checked: bool = False

    @classmethod
    def of(cls, file: Input, options: Options) -> "CsvFile":
        """Find the separator and the header, from the first lines."""
        csv.field_size_limit(max(csv.field_size_limit(), 2 * BLOCK_BYTES))
        with file.text(options.encoding, newline="") as text:
            head = list(itertools.islice(iter(lambda: text.readline(BLOCK_BYTES), ""), SAMPLE_ROWS))
            head = head[
                : sum(size <= 2 * BLOCK_BYTES for size in itertools.accumulate(map(len, head)))
            ]
        if any("\0" in line for line in head):
            raise UnicodeError
        if any(len(line) == BLOCK_BYTES for line in head):
            raise _too_long()
        grids = {mark: _rows(head, mark) for mark in options.separator or SEPARATORS}
        separator = max(grids, key=lambda mark: _merit(grids[mark][0], mark))
        rows, ends = grids[separator]
        if not options.separator and _are_spaced_numbers(head):
            raise InputError(
                f"its numbers are separated by spaces; pass --separator ' ', or {BASKETS_HINT}"
            )
        for row, end in zip(rows, ends, strict=True):
            if any(
                SPACED_QUOTE.match(cell) and f"{separator}{cell}" in head[end - 1] for cell in row
            ):
                raise at_line(
                    end - 1,
                    "a space stands before a quote, which then opens no cell; remove the space",
                )
        layout = find_layout(rows, options.header)
        body = [row for row in rows[layout.start :] if len(row) == len(layout.headings)]
        if separator == ";" and not options.decimal and (cell := _perhaps_thousands(body)):
            note = (
                f"The point in {cell!r} is read as decimal; if it marks thousands, pass --decimal ,"
            )
            layout = replace(layout, notes=(*layout.notes, note))
        # A dictionary speeds up all that follows, unless the cells hardly repeat.
        varied = [len(set(cells)) > max(20, 0.9 * len(body)) for cells in zip(*body, strict=True)]
        types = [
            pa.string() if plain else REPEATING
            for plain in varied or [False] * len(layout.headings)
        ]
        return cls(
            file,
            options.encoding,
            separator,
            layout,
            [0, *ends][layout.start],
            types,
            _may_have_quotes(file),
            not any(line.endswith("\r") for line in head),
        )

    def whole(self) -> pa.Table:
        """Return the rows that are not blank."""
        if self._has_a_row_to_a_line:
            return pa.concat_tables([self.schema.empty_table(), *self.pieces()])
        try:
            with self.file.stream() as stream:
                return self._finished(pyarrow.csv.read_csv(stream, *self._options()))
        except pa.ArrowInvalid as error:
            return self._explained(error)

    def pieces(self) -> Iterator[pa.Table]:
        try:
            if self._has_a_row_to_a_line:
                spans = lines.blocks(self.file.path, self.skipped_lines)
                yield from ordered_map(self._block, spans, min(cpu_threads(), MOST_THREADS))
                return
            with self.file.stream() as stream:
                for batch in pyarrow.csv.open_csv(stream, *self._options()):
                    yield self._finished(pa.Table.from_batches([batch]))
        except pa.ArrowInvalid as error:
            yield self._explained(error)

    def _block(self, span: tuple[int, int]) -> pa.Table:
        reading, parsing, converting = self._options()
        reading.skip_rows, reading.use_threads = 0, False
        parsing.newlines_in_values = parsing.ignore_empty_lines = False

        def parse(data: pa.Buffer) -> pa.Table:
            return pyarrow.csv.read_csv(pa.BufferReader(data), reading, parsing, converting)

        return self._finished(lines.parsed(self.file.path, span, parse))

    @property
    def _has_a_row_to_a_line(self) -> bool:
        is_plain = codecs.lookup(self.encoding).name == "utf-8" and self.ends_lines_with_feeds
        return is_plain and not (self.has_quotes or self.is_checked or self.layout.keeps_blank_rows)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(map(storage_only, map(pa.field, self.layout.headings, self.types)))

    def _finished(self, table: pa.Table) -> pa.Table:
        return without_blank_rows(
            pa.Table.from_arrays(table.columns, schema=self.schema), self.layout
        )

    def _explained(self, error: pa.ArrowInvalid) -> pa.Table:
        if "columns, got" in str(error):
            raise RaggedError from error
        if "straddl" in str(error):
            raise _too_long() from error
        if "Empty CSV" in str(error) or "Could not skip" in str(error):
            return self.schema.empty_table()
        raise error

    def _options(self) -> tuple[Any, Any, Any]:
        names = [str(column) for column in range(len(self.types))]
        return (
            pyarrow.csv.ReadOptions(
                use_threads=not self.is_checked, block_size=BLOCK_BYTES, column_names=names,
                skip_rows=self.skipped_lines, encoding=self.encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=self.has_quotes,
                invalid_row_handler=(lambda row: "skip") if self.is_checked else None,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict(zip(names, self.types, strict=True))),
        )  # fmt: skip

    def checked(self) -> "CsvFile":
        """Refuse the first row that has a quote left open, or is ragged and not blank."""
        width, line = len(self.types), self.skipped_lines
        with self.file.text(self.encoding, newline="") as text:
            held: list[str] = []

            def recorded() -> Iterator[str]:
                for one in itertools.islice(text, self.skipped_lines, None):
                    held.append(one)
                    yield one

            try:
                for row in csv.reader(recorded(), delimiter=self.separator):
                    if len(held) > 1 or held[0].count('"') % 2:
                        self._check_closed(held, line)
                    if len(row) != width and any(map(str.strip, row)):
                        raise at_line(
                            line,
                            f"{held[0].strip()[:60]!r} has {plural(len(row), 'cell')}, "
                            f"but the table has {plural(width, 'column')}; "
                            f"mend it or pass --separator, or {BASKETS_HINT}",
                        )
                    line += len(held)
                    held.clear()
            except csv.Error as error:
                raise _too_long() from error
        return replace(self, is_checked=True)

    def _check_closed(self, lines: Sequence[str], line: int) -> None:
        try:
            list(csv.reader(lines, delimiter=self.separator, strict=True))
        except csv.Error as error:
            if len(lines) > 1 or "end of data" in str(error):
                raise at_line(
                    line,
                    "a quote opens and is not closed at the end of a cell; remove it, or put the "
                    "cell in quotes and double those inside",
                ) from error

    def check_quotes(self, table: pa.Table) -> "CsvFile":
        """Refuse a stray quote that takes the lines after it into its cell, which Arrow allows."""
        if self.is_checked or not self.has_quotes:
            return self
        cells = (entries(column) for column in table.columns)
        broken = any(pc.match_substring_regex(text, r"[\r\n]").true_count for text in cells)
        return self.checked() if broken or self._may_end_in_a_quote() else self

    def _may_end_in_a_quote(self) -> bool:
        if self.file.is_compressed:  # its own checksum shows if it was cut short
            return False
        with self.file.stream() as stream:
            tail = stream.read_at(min(stream.size(), 2**16), max(0, stream.size() - 2**16))
        return bool(tail.rpartition(b"\n")[2].count(b'"') % 2)

    def check_row_names(self, table: pa.Table) -> None:
        if not self.layout.lacks_first_heading:
            return
        if pc.count_distinct(table.column(0).cast(pa.string())).as_py() < len(table):
            raise at_line(
                self.skipped_lines,
                "each row has one cell more than the header, and the first cells repeat, so they "
                "do not name the rows; give that column a name",
            )


def _may_have_quotes(file: Input) -> bool:
    if file.content is not None or file.is_compressed:
        return True
    with file.stream() as stream:
        return any(b'"' in block for block in iter(lambda: stream.read(2**18), b""))


def _too_long() -> InputError:
    return InputError(
        f"a row is longer than the limit of {BLOCK_BYTES >> 20} MiB; is a quote left open?"
    )


def _rows(lines: Sequence[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the rows, and the line that each ends at."""
    reader = csv.reader(lines, delimiter=separator)
    found = [(row, reader.line_num) for row in reader]
    if len(lines) == SAMPLE_ROWS and len(found) > 1:  # the last may have been cut short
        found.pop()
    return [row for row, _ in found], [end for _, end in found]


def _merit(rows: Sequence[Sequence[str]], separator: str) -> tuple[int, bool, int]:
    """Prefer what splits most rows alike. A comma may be decimal, so it yields on a tie."""
    widths = [len(row) for row in rows if len(row) > 1] or [1]
    usual = max(set(widths), key=lambda width: (widths.count(width), width))
    agreeing = widths.count(usual) + (widths[0] == usual - 1)  # a header may lack one name
    return agreeing * (usual > 1), separator != "," and usual > 1, usual


def _perhaps_thousands(rows: Sequence[Sequence[str]]) -> str | None:
    """Return a number such as 1.234, if no other number shows what a point means."""
    marked = [
        cell.strip()
        for row in rows
        for cell in row
        if re.fullmatch(r"\s*-?\d*[.,][\d.,]+\s*", cell)
    ]
    return (
        marked[0]
        if marked and all(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell) for cell in marked)
        else None
    )


def _are_spaced_numbers(lines: Sequence[str]) -> bool:
    text = "".join(lines)
    return bool(re.search(r"\d +\d", text)) and not re.search(r"[^-+eE\d. \r\n]", text)
