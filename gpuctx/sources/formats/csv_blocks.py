"""Parsing one block of a CSV file's lines, as columns of text."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpuctx.encoding.dictionaries import encoded_array, text_array
from gpuctx.kernels import Kernels
from gpuctx.results.writers import GUARDED
from gpuctx.sources.formats.dialect import Dialect
from gpuctx.sources.formats.header import Header
from gpuctx.sources.formats.inputs import with_valid_text
from gpuctx.values.cells import REPEATING_TEXT, entries, filtered, is_repeating, spread


@dataclass
class BlockParser:
    """It decodes only the columns at some positions."""

    dialect: Dialect
    header: Header
    kinds: Sequence[pa.DataType]  # of every column
    positions: Sequence[int]
    kernels: Kernels
    met_the_header: bool = False  # again, among the rows

    def quickly(self, block: bytearray) -> pa.Table | None:
        """Return a block's rows, if each of its lines is plainly one."""
        table = self._by_kernel(block)
        if table is None and self.dialect.has_a_row_to_a_line(block):
            with contextlib.suppress(pa.ArrowInvalid):  # a row of another length
                table = self._by_arrow(block, self.positions, is_checked=False)
        return None if table is None else self._finished(table, block)

    def checked(self, block: bytearray) -> pa.Table:
        """Return the rows of a block that `Dialect.whole_rows` has passed."""
        return self._finished(self._by_arrow(block, self.positions, is_checked=True), block)

    def _by_kernel(self, block: bytearray) -> pa.Table | None:
        if not (self.kernels.encode_lines and self.dialect.is_standard):
            return None
        repeat = np.array([self.kinds[at] == REPEATING_TEXT for at in self.positions])
        shape = ord(self.dialect.separator), len(self.kinds), np.array(self.positions), repeat
        if (found := self.kernels.encode_lines(np.frombuffer(block, np.uint8), *shape)) is None:
            return None
        columns = [
            encoded_array(codes, text_array(*text)) if repeats else text_array(*text)
            for repeats, (codes, *text) in zip(repeat, found, strict=True)
        ]
        return pa.Table.from_arrays(columns, list(map(str, self.positions)))

    def _by_arrow(self, block: bytearray, positions: Sequence[int], is_checked: bool) -> pa.Table:
        names = list(map(str, range(len(self.kinds))))
        kinds = {names[at]: self.kinds[at] for at in positions}
        reading = pyarrow.csv.ReadOptions(use_threads=False, column_names=names)
        reading.block_size = len(block) + 2
        converting = pyarrow.csv.ConvertOptions(column_types=kinds, include_columns=list(kinds))
        converting.check_utf8 = False  # that is done later, and once for each distinct cell
        stream, parsing = pa.BufferReader(block or b"\n"), self.dialect.parse_options(is_checked)
        return pyarrow.csv.read_csv(stream, reading, parsing, converting)

    def _finished(self, table: pa.Table, block: bytearray) -> pa.Table:
        table, blank = table if block.isascii() else with_valid_text(table), [""] * len(self.kinds)
        found = [] if self.header.keeps_blank_rows else self._rows_that_are(blank, table, block)
        for cells in self.header.may_repeat:
            found += (repeats := self._rows_that_are(cells, table, block))
            self.met_the_header |= bool(repeats)
        if found:
            table = filtered(table, pc.invert(functools.reduce(pc.or_, found)))
        if b"'" in block:
            return pa.table(list(map(_unguarded, table.columns)), table.column_names)
        return table

    def _rows_that_are(self, cells: Sequence[str], table: pa.Table, block: bytearray) -> list[Any]:
        """Return a mask, if any row is. Other columns are parsed only if these leave a doubt."""
        own = [cells[at] for at in self.positions]
        if any(map(_lacks, table.columns, own)) or (found := _rows_like(table, own)) is None:
            return []
        if len(own) < len(cells):
            found = _rows_like(self._by_arrow(block, range(len(cells)), is_checked=True), cells)
        return [] if found is None else [found]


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
