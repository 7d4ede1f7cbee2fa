"""Writing a result table as CSV, Parquet or JSON."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpuctx.context.levels import is_text
from gpuctx.errors import InputError
from gpuctx.files import replacing
from gpuctx.report.json import dumps, records
from gpuctx.table import Table
from gpuctx.text import printable

CHUNK_ROWS = 2**16
FORMULA = r"^([=+\-@\t\r])"
HARMLESS = r"^[+-]?[\d.]*$"


def _chunks(table: Table) -> Iterator[Table]:
    for start in range(0, max(len(table), 1), CHUNK_ROWS):
        yield table[start : start + CHUNK_ROWS]


def write_csv(table: Table, file: BinaryIO, terminal: bool = False) -> None:
    """Write CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    for index, chunk in enumerate(_chunks(table)):
        cells = chunk.to_arrow()
        columns = [_as_text(c, terminal) if is_text(c.type) else c for c in cells.columns]
        options = pyarrow.csv.WriteOptions(include_header=index == 0)
        buffer = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table(columns, cells.column_names), buffer, options)
        file.write(buffer.getvalue())


def _as_text(column: pa.ChunkedArray, terminal: bool) -> pa.ChunkedArray:
    if pc.any(pc.match_substring_regex(pc.utf8_slice_codeunits(column, 0, 1), FORMULA)).as_py():
        quoted = pc.replace_substring_regex(column, FORMULA, r"'\1")
        column = pc.if_else(pc.match_substring_regex(column, HARMLESS), column, quoted)
    return pa.array(map(printable, column.to_pylist()), column.type) if terminal else column


def _write_parquet(table: Table, file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(file, table.head(0).to_arrow().schema) as writer:
        for chunk in _chunks(table):
            writer.write_table(chunk.to_arrow())


def _write_json(table: Table, file: BinaryIO) -> None:
    file.write(b"[")
    for index, chunk in enumerate(_chunks(table)):
        file.write(b"," * (index > 0) + ",".join(f"\n{dumps(r)}" for r in records(chunk)).encode())
    file.write(b"\n]\n")


WRITERS: dict[str, Callable[[Table, BinaryIO], None]] = {
    ".csv": write_csv,
    ".parquet": _write_parquet,
    ".json": _write_json,
}


def writer_for(path: Path) -> Callable[[Table, BinaryIO], None]:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"cannot write {path}: its name must end in one of {', '.join(WRITERS)}")
    return WRITERS[path.suffix.lower()]


def write_table(table: Table, path: Path) -> None:
    """Write a file in the format of its suffix, whole or not at all."""
    write = writer_for(path)
    with replacing(path) as file:
        write(table, file)
