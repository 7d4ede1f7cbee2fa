"""Files to Arrow tables, one module for each format."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.backend import cpu_threads
from gpuctx.errors import InputError, listing
from gpuctx.kernels.threads import ordered_map
from gpuctx.names import as_names, find_names, unique_names
from gpuctx.readers.cells import storage_only
from gpuctx.readers.csv import TextFormat, read_csv
from gpuctx.readers.parquet import read_parquet
from gpuctx.readers.parsing import marks_shown, parse_column

__all__ = ["TextFormat", "is_parquet", "name_files", "read_table"]

ROW_NAME_HEADINGS = "", "rownames", "Unnamed: 0"
NOT_READ = {
    ".xlsx",
    ".xlsm",
    ".xls",
    ".ods",
    ".arff",
    ".cxt",
    ".npy",
    ".arrow",
    ".feather",
    ".json",
}


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def name_files(paths: Sequence[Path]) -> str:
    return listing(paths, most=3, longest=4096)


def read_table(
    paths: Sequence[Path],
    text_format: TextFormat,
    names: Sequence[str] | None,
    verbatim: Sequence[str],
) -> tuple[pa.Table, bool]:
    """Return the files as one table, and whether its first column names the rows.

    Text cells are typed once, over all the files. The columns in `verbatim` stay text.
    """
    if len(set(map(is_parquet, paths))) > 1:
        raise InputError("the files mix CSV and Parquet; give them all in one format")
    tables = [_read_file(path, text_format) for path in paths]
    has_row_names = all(map(_has_row_names, tables))
    table = _joined(paths, [one.rename_columns(unique_names(one.column_names)) for one in tables])
    if not table.num_rows:
        raise InputError(f"{name_files(paths)}: the table has no rows")
    if names is not None:
        if len(names := as_names(names)) != table.num_columns:
            raise InputError(f"names has {len(names):,} entries for {table.num_columns:,} columns")
        table = table.rename_columns(unique_names(names))
    if is_parquet(paths[0]):
        return table, has_row_names

    as_text = set(find_names(verbatim, table.column_names, "column"))
    parsed = (cells for index, cells in enumerate(table.columns) if index not in as_text)
    shown = set().union(*map(marks_shown, parsed))

    def typed(index: int) -> pa.ChunkedArray:
        if index in as_text:
            return table.column(index)
        return parse_column(
            table.field(index).name, table.column(index), text_format.decimal, shown
        )

    try:
        columns = list(ordered_map(typed, range(table.num_columns), cpu_threads()))
    except InputError as error:
        raise InputError(f"{name_files(paths)}: {error}") from error
    fields = map(pa.field, table.column_names, (column.type for column in columns))
    return pa.table(columns, schema=pa.schema(map(storage_only, fields))), has_row_names


def _has_row_names(table: pa.Table) -> bool:
    if not table.num_columns or table.column_names[0] not in ROW_NAME_HEADINGS:
        return False
    try:
        return len(pc.unique(table.column(0).cast(pa.large_string())).drop_null()) == len(table)
    except pa.ArrowException:  # no name is of such a type
        return False


def _read_file(path: Path, text_format: TextFormat) -> pa.Table:
    if path.suffix.lower() in NOT_READ:
        raise InputError(f"{path}: {path.suffix} files cannot be read; save it as CSV or Parquet")
    try:
        with path.open("rb") as file:  # for the system's own word on why it cannot be opened
            if not file.seekable():
                raise InputError("it is a stream, not a file; save it to a file first")
        return read_parquet(path) if is_parquet(path) else read_csv(path, text_format)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f"cannot read {path}: {cause}") from error


def _joined(paths: Sequence[Path], tables: Sequence[pa.Table]) -> pa.Table:
    for path, table in zip(paths, tables, strict=True):
        if unmatched := sorted(set(table.column_names) ^ set(tables[0].column_names)):
            raise InputError(f"{paths[0]} and {path} differ in their columns: {listing(unmatched)}")
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"the files' columns differ in type: {error}") from error
