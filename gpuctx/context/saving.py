"""Writing a context's rows to a file."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.context.rows import Rows
from gpuctx.encoding.blocks import Block
from gpuctx.encoding.columns import names_of
from gpuctx.encoding.keys import Keys, concatenate
from gpuctx.errors import InputError
from gpuctx.limits import MOST_CROSSES
from gpuctx.names import unique_names
from gpuctx.results.text import MISSING, printable
from gpuctx.results.writers import replacing, suffix_among, write_csv, write_parquet
from gpuctx.runtime.backend import HOST
from gpuctx.values.cells import declared, holds_text, is_text

SAVED_AS = ".csv", ".parquet", ".cxt"
ROW_NAMES = "rownames"


def save_rows(rows: Rows, path: Path) -> None:
    suffix = suffix_among(path, SAVED_AS)
    if not rows.width:
        raise InputError(f"cannot write {path}: the context has no columns")
    with replacing(path) as file:
        if suffix == ".cxt":
            _write_cxt(rows, file)
        elif suffix == ".csv":
            write_csv(map(_without_blank_rows, _tables(rows)), file)
        else:
            write_parquet(_tables(rows), file)


def _keys(rows: Rows) -> Iterator[Keys]:
    """Yield every row, whatever its weight or decision, with those as last columns."""
    plain = replace(rows, attributes=tuple(rows.columns), decisions=(), weights=None, place=HOST)

    def packed(block: Block) -> Keys:
        return block.keys(block.attributes)

    return (visit.result for visit in plain.visit(packed) if visit.result is not None)


def values_of(keys: Keys, column: int) -> pa.Array:
    """Return a column of keys on the host as values. Labels with an order of their own keep it."""
    levels, codes = keys.levels[column], keys.codes(column)
    if levels.nominal and not is_text(levels.values.type):  # Parquet would not know them for labels
        levels = replace(levels, values=levels.values.cast(pa.large_string()))
    elif levels.values.type == pa.int8():  # a later block may need more
        levels = replace(levels, values=levels.values.cast(pa.int64()))
    if not levels.ordered:
        return levels.values.take(codes)
    known = levels.values.is_valid().to_numpy(zero_copy_only=False)
    indices = pa.array((np.cumsum(known, dtype=np.int32) - 1)[codes], mask=~known[codes])
    return pa.DictionaryArray.from_arrays(indices, levels.values.drop_null())


def _tables(rows: Rows) -> Iterator[pa.Table]:
    start = 0
    for keys in _keys(rows):
        columns, names = [values_of(keys, at) for at in range(len(keys.names))], list(keys.names)
        if rows.objects is not None:
            columns = [rows.objects[start : start + len(keys)], *columns]
            names = [ROW_NAMES, *names]
        start += len(keys)
        fields = map(pa.field, unique_names(names), (column.type for column in columns))
        schema = pa.schema(declared(field) if holds_text(field.type) else field for field in fields)
        yield pa.Table.from_arrays(columns, schema=schema)


def _without_blank_rows(table: pa.Table) -> pa.Table:
    """Write ? in a row that is all missing, which as a blank one would be skipped."""
    blank = functools.reduce(pc.and_, (column.is_null() for column in table.columns))
    if not pc.any(blank).as_py():
        return table
    first = pc.if_else(blank, MISSING, table.column(0).cast(pa.string()))
    return table.set_column(0, table.column_names[0], first)


def _write_cxt(rows: Rows, file: BinaryIO) -> None:
    """A column that is not binary, or has gaps, becomes an attribute for each of its values."""
    keys, repeats = concatenate(list(_keys(rows))), np.ones(rows.length, np.int64)
    if rows.weights is not None:
        repeats = values_of(keys, rows.width).to_numpy(zero_copy_only=False).astype(np.int64)
    names, columns, codes = [], [], []
    for column, name in enumerate(names_of(rows.attributes + rows.decisions)):
        levels = keys.levels[column]
        own = levels.in_order(np.unique(keys.codes(column)))
        values = levels.values.take(own).to_pylist()
        if levels.are_binary(own) and None not in values:
            names.append(name)
            own = own[-1:] if values[-1] else np.array([-1])
        else:
            names += [f"{name} = {value}" for value in levels.text(own).to_pylist()]
        columns += [column] * len(own)
        codes += own.tolist()
    if (size := int(repeats.sum()) * len(names)) > MOST_CROSSES:
        raise InputError(
            f"a .cxt file would have {size:,} cells, and the limit is {MOST_CROSSES:,}; "
            "cut numbers with discretize, or save it as Parquet"
        )
    objects = np.repeat(np.arange(rows.length), repeats)
    labels = objects.tolist() if rows.objects is None else rows.objects.take(objects).to_pylist()
    head = ["B", "", len(objects), len(names), "", *labels, *names]
    file.write("".join(f"{printable(str(line))}\n" for line in head).encode())
    for some in np.array_split(objects, size // 2**22 + 1):
        crosses = keys.take(some).code_matrix().astype(np.int64)[:, columns] == codes
        lines = np.column_stack(
            [np.where(crosses, ord("X"), ord(".")), np.full(len(some), ord("\n"))]
        )
        file.write(lines.astype(np.uint8).tobytes())
