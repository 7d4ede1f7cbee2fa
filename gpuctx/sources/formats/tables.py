"""Files that hold a table of named columns, as parts."""

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError, listing
from gpuctx.names import unique_names
from gpuctx.sources.batches import Batch, arrow_batch
from gpuctx.sources.formats.inputs import Input, check_columns
from gpuctx.sources.parts import BATCH_BYTES, Part
from gpuctx.values.cells import (
    REPEATING_TEXT,
    entries,
    filtered,
    holds_text,
    is_categorical,
    is_repeating,
    spread,
    storage_only,
)

MOST_BATCH_ROWS = 2**21
PART_ROWS = 2**24  # the work of one task on a cluster


@dataclass
class TablePart(Part):
    """Some rows of a file. Each format says how to `_read` its columns."""

    file: Input
    own: pa.Schema  # the file's columns, under their headings
    common: pa.Schema = field(default=None, kw_only=True)  # those of all the files, with names
    margins: Mapping[str, list[str]] = field(default_factory=dict, kw_only=True)  # to leave out
    weights: str | None = field(default=None, kw_only=True)  # a column that the format sets aside
    # The line of its first row, if the header lacks the first column, which must name the rows.
    unheaded_from: int | None = field(default=None, kw_only=True)

    @property
    def fields(self) -> dict[str, pa.Field]:
        """Its own columns and then those that its folders name, each under a unique name."""
        keys = (name for name in self.file.keys if name not in self.own.names)
        fields = [*self.own, *(storage_only(pa.field(name, REPEATING_TEXT)) for name in keys)]
        return dict(zip(unique_names(own.name for own in fields), fields, strict=True))

    def batches(self, columns: Sequence[str], size: float) -> Iterator[Batch]:
        return map(arrow_batch, self.tables(columns, size))

    def tables(self, columns: Sequence[str], size: float = BATCH_BYTES) -> Iterator[pa.Table]:
        """Yield at least these columns, in the types that suit all the files."""
        names = list(dict.fromkeys([*columns, *self.margins])) or self.common.names[:1]
        stored = {name: at for at, name in enumerate(self.fields) if at < len(self.own)}
        read = [name for name in names if name in stored] or list(stored)[:1]
        fields = list(map(self.common.field, names))

        def conformed(table: pa.Table) -> pa.Table:
            found = dict(zip(read, table.columns, strict=True))
            for name in set(names) - set(found):
                cell = pa.array([self.file.keys.get(name, "")], pa.large_string())
                found[name] = pa.DictionaryArray.from_arrays(np.zeros(len(table), np.uint8), cell)
            # Repeating text keeps its indices, and all else is cast.
            kinds = (found[name].type for name in names)
            schema = pa.schema(
                own.with_type(kind) if is_repeating(kind) and own.type == REPEATING_TEXT else own
                for own, kind in zip(fields, kinds, strict=True)
            )
            table = pa.Table.from_arrays([found[name] for name in names], schema=schema)
            for name, cells in self.margins.items():
                table = filtered(table, pc.invert(rows_among(table[name], cells)))
            return table

        with self.file.blamed(), self.file.unchanged():
            yield from _gathered(map(conformed, self._read([stored[n] for n in read], size)), size)

    def kept(self) -> "TablePart":
        """Return a part that has read all its rows, once and for all."""
        names = list(self.fields)
        tables = list(self.tables(names, math.inf)) or [self.common.empty_table().select(names)]
        known = {own.name: getattr(self, own.name) for own in dataclasses.fields(TablePart)}
        known |= {"file": replace(self.file, stamp=None), "own": pa.schema(self.fields.values())}
        return KeptTable(table=end_to_end(tables), **known)

    def _read(self, positions: Sequence[int], size: float) -> Iterable[pa.Table]:
        raise NotImplementedError


@dataclass
class KeptTable(TablePart):
    """A file that is read whole as it is opened."""

    table: pa.Table

    @classmethod
    def of(cls, file: Input, table: pa.Table, weights: str | None = None) -> "KeptTable":
        check_columns(table.num_columns)
        return cls(file, table.schema, table, weights=weights)

    def _read(self, positions: Sequence[int], size: float) -> Iterable[pa.Table]:
        return [self.table.select(positions)]


def rows_among(column: pa.ChunkedArray, cells: Sequence[str]) -> pa.ChunkedArray:
    found = pc.is_in(entries(column), pa.array(cells, pa.large_string()))
    return spread(found, column).fill_null(False)


def rows_in_a_batch(size: float, row_bytes: float) -> int:
    return 2**62 if size == math.inf else int(min(MOST_BATCH_ROWS, size // max(row_bytes, 1) + 1))


def _gathered(tables: Iterable[pa.Table], size: float) -> Iterator[pa.Table]:
    """Join small tables, since a batch with few rows hardly shrinks when it is grouped."""
    held: list[pa.Table] = []
    held_bytes = rows = 0
    for table in filter(len, tables):
        held.append(table)
        held_bytes, rows = held_bytes + table.get_total_buffer_size(), rows + len(table)
        if 2 * held_bytes >= size or 2 * rows >= MOST_BATCH_ROWS:
            yield _joined(held)
            held, held_bytes, rows = [], 0, 0
    if held:
        yield _joined(held)


def end_to_end(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="permissive")


def _joined(tables: Sequence[pa.Table]) -> pa.Table:
    """Give each column of repeating text one dictionary, so that all that follows is done once."""
    columns = (table := end_to_end(tables)).columns
    for at, own in enumerate(table.schema):
        if (
            columns[at].num_chunks > 1
            and pa.types.is_dictionary(own.type)
            and not is_categorical(own)
        ):
            with contextlib.suppress(pa.ArrowInvalid):  # its indices may be too narrow for that
                columns[at] = columns[at].combine_chunks()
    return pa.Table.from_arrays(columns, schema=table.schema)


def check_same_columns(parts: Sequence[Any], names: Sequence[Iterable[str]]) -> None:
    first = set(names[0])
    for part, own in zip(parts, names, strict=True):
        if unmatched := sorted(set(own) ^ first):
            raise InputError(
                f"{parts[0].file.path} and {part.file.path} differ in their columns: "
                f"{listing(unmatched)}"
            )


def common_schema(parts: Sequence[TablePart]) -> pa.Schema:
    """Return every column, in a type that holds every file's values. Some may lack the unnamed."""
    each = [part.fields for part in parts]
    check_same_columns(parts, [[n for n, own in fields.items() if own.name] for fields in each])
    names = dict.fromkeys(name for fields in each for name in fields)
    return pa.schema(
        _common_field(name, [own[name] for own in each if name in own]) for name in names
    )


def _common_field(name: str, fields: Sequence[pa.Field]) -> pa.Field:
    first, kinds = fields[0], {own.type for own in fields} - {pa.null()}
    kind = next(iter(kinds), pa.null())
    if len(kinds) > 1 and all(map(holds_text, kinds)):
        kind = REPEATING_TEXT
    elif len(kinds) > 1:
        try:
            alone = [pa.schema({"": kind}) for kind in kinds]
            kind = pa.unify_schemas(alone, promote_options="permissive").types[0]
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            found = " and ".join(sorted("text" if holds_text(k) else str(k) for k in kinds))
            raise InputError(
                f"the files' columns differ in type: {name!r} holds {found}"
            ) from error
    return pa.field(
        name, kind, metadata=(first if is_categorical(first) else storage_only(first)).metadata
    )
