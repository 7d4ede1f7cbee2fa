"""CSV files, as columns of text. Blocks of lines are parsed in parallel."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpuctx.encoding.dictionaries import encoded_array, text_array
from gpuctx.kernels import choose
from gpuctx.results.text import plural
from gpuctx.results.writers import GUARDED
from gpuctx.runtime.backend import HOST
from gpuctx.runtime.threads import cpu_threads, ordered_map
from gpuctx.sources.formats.dialect import Dialect, RowError
from gpuctx.sources.formats.footer import (
    FEWEST_SUMS,
    KEEP_TOTALS,
    are_sums,
    end_of_table,
    label_of_totals,
    may_be_sums,
)
from gpuctx.sources.formats.header import SAMPLE_ROWS, Header, find_header, header_row
from gpuctx.sources.formats.inputs import Input, Options, at_line, with_valid_text
from gpuctx.sources.formats.lines import FIRST_BLOCK_BYTES, Lines, start_of_last
from gpuctx.sources.formats.tables import TablePart
from gpuctx.sources.parts import BATCH_BYTES
from gpuctx.values.cells import (
    REPEATING_TEXT,
    entries,
    filtered,
    is_repeating,
    spread,
    storage_only,
)
from gpuctx.values.kinds import number_in

MOST_THREADS = 8  # each has two blocks in hand
REPEATS_NOTE = "Skipped the rows that repeat the header."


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
    top = header_row(rows, options.header)
    start, end = (sum(map(len, head[: starts[at]])) for at in (top, top + 1))
    with _at_its_line(lines, start):
        dialect.whole_rows(bytearray().join(head)[start:end], len(rows[top]), is_last=True)
    header = find_header(
        rows, top, range(len(rows) + 1) if is_sheet else starts, dialect.separator, options
    )
    # A dictionary speeds up all that follows, unless the cells hardly repeat.
    most = max(20, 0.9 * len(header.body))
    varied = [len(set(cells)) > most for cells in zip(*header.body, strict=True)]
    kinds = [
        pa.large_string() if plain else REPEATING_TEXT
        for plain in varied or [False] * len(header.headings)
    ]
    headings = (
        heading.encode(errors="surrogateescape").decode(errors="replace")
        for heading in header.headings
    )
    schema = pa.schema(map(storage_only, map(pa.field, headings, kinds)))
    line = b"" if options.header is False else bytes(bytearray().join(head)[start:end])
    return CsvPart(
        file, schema, lines, dialect, replace(header, body=[]), line, start + len(line),
        options.decimal or ("," if dialect.separator == ";" else "."), options.keep_totals,
        likely_length=file.likely_bytes * len(rows) // sum(map(len, head)), notes=header.notes,
        unheaded_from=starts[top + 1] + 1 if header.lacks_first_heading else None,
    )  # fmt: skip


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
    header_line: bytes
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

        def attempt(item: tuple[bytearray, bool]) -> tuple[bytearray, bool, pa.Table | None]:
            return *item, None if item[1] else self._quickly(item[0], positions)

        start, rest = self.start, bytearray()  # a row that the block before left open
        for block, is_last, table in ordered_map(attempt, self._blocks(), threads):
            if rest or table is None:
                block = rest + block
                if is_last:
                    block = self._without_footer(block, footer_lines)
                    table = self._quickly(block, positions)
                if table is None or (rest and not is_last):
                    with _at_its_line(self.lines, start):
                        end = self.dialect.whole_rows(
                            block, len(self.own), is_last, self.header_line
                        )
                    block, rest = block[:end], block[end:]
                    table = self._finished(self._parsed(block, positions, True), block, positions)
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

    def _quickly(self, block: bytearray, positions: Sequence[int]) -> pa.Table | None:
        """Return a block's rows, if each of its lines is plainly one."""
        table = self._split(block, positions)
        if table is None and self.dialect.has_a_row_to_a_line(block):
            with contextlib.suppress(pa.ArrowInvalid):  # a row of another length
                table = self._parsed(block, positions)
        return None if table is None else self._finished(table, block, positions)

    def _split(self, block: bytearray, positions: Sequence[int]) -> pa.Table | None:
        """Do as `_parsed` does, but several times faster, where a block is long enough to gain."""
        encode = choose(HOST, self.likely_length, len(positions)).encode_lines
        if not (encode and self.dialect.is_standard):
            return None
        repeat = np.array([self.own.field(at).type == REPEATING_TEXT for at in positions])
        data, separator = np.frombuffer(block, np.uint8), ord(self.dialect.separator)
        if (found := encode(data, separator, len(self.own), np.array(positions), repeat)) is None:
            return None
        columns = [
            encoded_array(codes, text_array(*text)) if repeats else text_array(*text)
            for repeats, (codes, *text) in zip(repeat, found, strict=True)
        ]
        return pa.Table.from_arrays(columns, list(map(str, positions)))

    def _parsed(
        self, block: bytearray, positions: Sequence[int], is_checked: bool = False
    ) -> pa.Table:
        names, kinds = (
            list(map(str, range(len(self.own)))),
            {str(at): self.own.field(at).type for at in positions},
        )
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(block or b"\n")),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(block) + 2, column_names=names
            ),
            self.dialect.parse_options(is_checked),
            pyarrow.csv.ConvertOptions(
                column_types=kinds, include_columns=list(kinds), check_utf8=False
            ),
        )

    def _finished(self, table: pa.Table, block: bytearray, positions: Sequence[int]) -> pa.Table:
        """Keep the rows of data, whose other columns are looked at only if these leave a doubt."""
        table, everywhere = (
            table if block.isascii() else with_valid_text(table),
            range(len(self.own)),
        )
        unwanted = [] if self.header.keeps_blank_rows else [[""] * len(self.own)]
        unwanted += [self.header.headings] if self.header.may_repeat else []
        whole, kept = table if list(positions) == list(everywhere) else None, None
        for cells in unwanted:
            own = [cells[at] for at in positions]
            if any(map(_lacks, table.columns, own)) or _rows_like(table, own) is None:
                continue
            whole = whole or self._parsed(block, everywhere, is_checked=True)
            if (found := _rows_like(whole, cells)) is not None:
                kept = pc.invert(found) if kept is None else pc.and_not(kept, found)
                if any(cells) and REPEATS_NOTE not in self.notes:
                    self.notes += (REPEATS_NOTE,)
        table = table if kept is None else filtered(table, kept)
        if b"'" in block:
            return pa.table(list(map(_unguarded, table.columns)), table.column_names)
        return table

    def _without_footer(self, block: bytearray, footer_lines: int | None) -> bytearray:
        lines = block.splitlines(keepends=True)
        if footer_lines is None:
            self.footer_lines = footer_lines = self._find_footer(lines)
        return bytearray().join(lines[: len(lines) - footer_lines])

    def _find_footer(self, lines: list[bytearray]) -> int:
        """Return how many of the last lines are not data, and note what they are."""
        rows, starts = self.dialect.rows(lines)
        end, notes = end_of_table(rows, len(self.own), self.dialect.separator), []
        if below := [" ".join(row).strip() for row in rows[end:] if any(map(str.strip, row))]:
            notes.append(
                f"Skipped {plural(len(below), 'row')} below the table, from {below[0][:60]!r}."
            )
        if self.header.keeps_blank_rows and not below:
            return 0
        if end and len(last := rows[end - 1]) == len(self.own) and not self.keeps_totals:
            if may_be_sums(last, rows[: end - 1], self.decimal) and self._are_sums(
                last, len(lines) - starts[end - 1]
            ):
                notes.append(
                    f"Left out the last row, whose numbers are the sums of those above; {KEEP_TOTALS}."
                )
                end -= 1
            elif (label := label_of_totals(last)) and not self.margins:
                notes.append(
                    f"The last row has {label!r}, and is read as data; if it is a sum, pass --skip -1 (skip=)."
                )
        self.notes += tuple(notes)
        return len(lines) - starts[end]

    def _are_sums(self, last: Sequence[str], footer_lines: int) -> bool:
        numeric = [at for at, cell in enumerate(last) if number_in(cell, self.decimal) is not None]
        above = self._tables(numeric, 1, footer_lines)
        return len(numeric) >= FEWEST_SUMS and are_sums(
            [last[at] for at in numeric], above, self.decimal
        )


def _rows_like(table: pa.Table, cells: Sequence[str]) -> pa.ChunkedArray | None:
    """Return which rows have just these cells, but for padding, or None if none has."""
    found = None
    pairs = zip(table.columns, cells, strict=True)
    for column, cell in sorted(pairs, key=lambda pair: not is_repeating(pair[0].type)):
        wanted = pa.scalar(cell.encode(errors="surrogateescape"), pa.large_binary())
        same = pc.equal(pc.ascii_trim_whitespace(entries(column)).cast(pa.large_binary()), wanted)
        if same.true_count:
            found = spread(same, column) if found is None else pc.and_(found, spread(same, column))
        if not same.true_count or not pc.any(found).as_py():
            return None
    return found


def _lacks(column: pa.ChunkedArray, cell: str) -> bool:
    """Whether a glance at a short dictionary shows that. It spares waiting for the GIL."""
    is_short = is_repeating(column.type) and all(len(c.dictionary) <= 256 for c in column.chunks)
    return is_short and all(
        own.strip() != cell for c in column.chunks for own in c.dictionary.to_pylist()
    )


def _unguarded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.starts_with(text := entries(column), "'").true_count:
        return column
    return spread(pc.replace_substring_regex(text, GUARDED, r"\1"), column, encoded=True)
