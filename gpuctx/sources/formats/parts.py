"""Files in parts, which can be read apart from each other, and a piece at a time."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.errors import InputError
from gpuctx.names import unique_names
from gpuctx.sources.formats import check_same_columns, common_schema, conformed, with_unique_names
from gpuctx.sources.formats.arrow import open_parquet
from gpuctx.sources.formats.csv import CsvFile, RaggedError
from gpuctx.sources.formats.header import totals_notes
from gpuctx.sources.formats.inputs import Input, Options
from gpuctx.sources.formats.npy import read_header

PIECE_BYTES = 2**25
MOST_PIECE_ROWS = 2**21
PART_ROWS = 2**24  # the work of one task on a cluster


@dataclass
class FilePart:
    """Some rows of a file, which must not change from one pass to the next."""

    file: Input
    stamp: tuple[int, ...]
    length: int | None  # None until the file has been read through

    def pieces(self, columns: Sequence[str], *chunk: Any) -> Iterator[Any]:
        """Yield tables or matrices that have at least these columns."""
        with self.file.blamed(self.encoding), self._unchanged():
            yield from self._read(columns)

    @property
    def encoding(self) -> str:
        return "utf-8"

    @property
    def notes(self) -> tuple[str, ...]:
        return ()

    def _read(self, columns: Sequence[str]) -> Iterator[Any]:
        raise NotImplementedError

    def _conformed(self, tables: Iterable[pa.Table], wanted: pa.Schema) -> Iterator[pa.Table]:
        named = map(with_unique_names, map(self.file.with_keys, tables))
        return _gathered(conformed(table, wanted) for table in named)

    @contextlib.contextmanager
    def _unchanged(self) -> Iterator[None]:
        self._check()
        try:
            yield
        except Exception:
            self._check()  # the likelier cause
            raise
        self._check()

    def _check(self) -> None:
        if stamp_of(self.file) != self.stamp:
            raise InputError(
                "it has changed since it was scanned; scan it again once it is complete"
            )


def stamp_of(file: Input) -> tuple[int, ...]:
    status = file.path.stat()
    return status.st_size, status.st_mtime_ns


def _piece_rows(row_bytes: float) -> int:
    return int(min(MOST_PIECE_ROWS, PIECE_BYTES // max(row_bytes, 1) + 1))


def _gathered(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join small tables, since a piece with few rows hardly shrinks when it is grouped."""
    held: list[pa.Table] = []
    size = rows = 0
    for table in tables:
        held.append(table)
        size, rows = size + table.get_total_buffer_size(), rows + len(table)
        if 2 * size >= PIECE_BYTES or 2 * rows >= MOST_PIECE_ROWS:
            yield pa.concat_tables(held)
            held, size, rows = [], 0, 0
    if rows:
        yield pa.concat_tables(held)


@dataclass
class CsvPart(FilePart):
    text: CsvFile
    schema: pa.Schema
    totals: tuple[str, ...] = ()

    @property
    def encoding(self) -> str:
        return self.text.encoding

    @property
    def notes(self) -> tuple[str, ...]:
        return *self.text.layout.notes, *self.totals

    def _read(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        wanted = pa.schema([self.schema.field(name) for name in columns or self.schema.names[:1]])
        return self._conformed(self._tables(), wanted)

    def _tables(self) -> Iterator[pa.Table]:
        given = 0
        while True:
            try:
                read = 0
                for table in self.text.pieces():
                    if self.length is None and len(table):
                        self.text = self.text.check_quotes(table)
                        self.totals = tuple(totals_notes(table))
                        self.text.check_row_names(table)
                    if (read := read + len(table)) > given:
                        yield table[len(table) - (read - given) :]
                        given = read
                return
            except RaggedError:  # if it was only a blank row, go on from where that was
                self.text = self.text.checked()


@dataclass
class ParquetPart(FilePart):
    row_groups: list[int]
    schema: pa.Schema

    def _read(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        wanted = pa.schema([self.schema.field(name) for name in columns or self.schema.names[:1]])
        with self.file.seekable() as stream:
            parquet, own = open_parquet(stream)
            stored = dict(zip(unique_names(own.names), own.names, strict=True))
            rows = _piece_rows(sum(_cell_bytes(field.type) for field in wanted))
            names = dict.fromkeys(stored[name] for name in wanted.names if name in stored)
            batches = parquet.iter_batches(rows, self.row_groups, list(names) or own.names[:1])
            yield from self._conformed((pa.Table.from_batches([b]) for b in batches), wanted)


def _cell_bytes(kind: pa.DataType) -> int:
    return (
        -(-kind.bit_width // 8)
        if pa.types.is_primitive(kind)
        else 4
        if pa.types.is_dictionary(kind)
        else 32
    )


@dataclass
class NpyPart(FilePart):
    start: int
    dtype: np.dtype

    def _read(self, columns: Sequence[str]) -> Iterator[np.ndarray]:
        top, stop = self.start, self.start + (self.length or 0)
        while top < stop:
            # Mapped afresh, so that the pages that were read do not stay with the process.
            whole = np.load(self.file.path, mmap_mode="r")
            piece = whole[top : min(stop, top + _piece_rows(whole[:1].nbytes))]
            yield np.array(piece if piece.ndim == 1 else piece.astype(self.dtype, copy=False))
            top += len(piece)


def csv_parts(files: Sequence[Input], options: Options) -> tuple[list[FilePart], Any]:
    """Return the parts, and a table with their columns and no rows."""
    found = []
    for file in files:
        with file.blamed(options.encoding):
            found.append((stamp_of(file), CsvFile.of(file, options)))
    schema, empty = _common(files, [text.schema for _, text in found])
    return [CsvPart(text.file, stamp, None, text, schema) for stamp, text in found], empty


def parquet_parts(files: Sequence[Input], options: Options) -> tuple[list[FilePart], Any]:
    found, schemas = [], []
    for file in files:
        with file.blamed(), file.seekable() as stream:
            stamp, (parquet, schema) = stamp_of(file), open_parquet(stream)
            sizes = np.array(
                [parquet.metadata.row_group(at).num_rows for at in range(parquet.num_row_groups)],
                int,
            )
        schemas.append(schema)
        edges = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // PART_ROWS)) + 1
        found += [
            (file, stamp, int(sizes[run].sum()), run.tolist())
            for run in np.split(np.arange(len(sizes)), edges)
        ]
    common, empty = _common(files, schemas)
    return [ParquetPart(*part, common) for part in found if part[2]], empty


def npy_parts(files: Sequence[Input], options: Options) -> tuple[list[FilePart], Any]:
    found = []
    for file in files:
        with file.blamed(), file.seekable() as stream:
            stamp, (shape, _, dtype) = stamp_of(file), read_header(stream)
        found.append((file, stamp, shape, dtype))
    check_same_columns(
        files, [unique_names(t.names or [""] * math.prod(s[1:])) for _, _, s, t in found]
    )
    if len({dtype.kind in "biuf" or dtype.kind for *_, dtype in found}) > 1:
        raise InputError("the files' columns differ in type: some hold numbers and some do not")
    kinds = [dtype for *_, dtype in found]
    common = kinds[0] if kinds[0].names else np.result_type(*kinds)
    return [
        NpyPart(file, stamp, min(PART_ROWS, shape[0] - start), start, common)
        for file, stamp, shape, _ in found
        for start in range(0, shape[0], PART_ROWS)
    ], np.empty((0, *found[0][2][1:]), common)


def _common(files: Sequence[Input], schemas: Sequence[pa.Schema]) -> tuple[pa.Schema, pa.Table]:
    """Return the columns under unique names, and a table of them under the first file's own."""
    tables = [file.with_keys(s.empty_table()) for file, s in zip(files, schemas, strict=True)]
    common = common_schema(files, [with_unique_names(table).schema for table in tables])
    return common, common.empty_table().rename_columns(tables[0].column_names)


PARTS = {"csv": csv_parts, "parquet": parquet_parts, "npy": npy_parts}
