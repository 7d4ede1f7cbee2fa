"""Files to tables, one module for each format."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError, listing
from gpuctx.names import find_names, unique_names
from gpuctx.sources.formats.arff import read_arff
from gpuctx.sources.formats.arrow import read_ipc, read_parquet
from gpuctx.sources.formats.baskets import read_baskets
from gpuctx.sources.formats.csv import read_csv
from gpuctx.sources.formats.cxt import read_cxt
from gpuctx.sources.formats.inputs import Input, Loaded, Options
from gpuctx.sources.formats.npy import read_npy
from gpuctx.sources.formats.sheets import read_sheet
from gpuctx.values.cells import entries, holds_text, is_categorical, storage_only

READERS: dict[str, Callable[[Input, Options], Loaded]] = {
    "csv": read_csv,
    "sheet": read_sheet,
    "parquet": read_parquet,
    "arrow": read_ipc,
    "npy": read_npy,
    "arff": read_arff,
    "cxt": read_cxt,
}
FORMATS = *READERS, "baskets"
SUFFIXES = {
    **{name: name for name in FORMATS},
    **dict.fromkeys(["xlsx", "xlsm", "xlsb", "xls", "ods"], "sheet"),
    **dict.fromkeys(["feather", "ipc", "arrows"], "arrow"),
    **{"pq": "parquet", "tsv": "csv"},
}
PARTITIONED = "csv", "sheet", "parquet", "arrow"
NOT_READ = ".json", ".jsonl", ".zip", ".xz", ".npz", ".pkl"
ROW_NAME_HEADINGS = "", "rownames", "Unnamed: 0"
CHECKED_NAMES = 2**16  # of a file's first rows; a scan could not hold them all


def format_of(files: Sequence[Input], options: Options) -> str:
    if options.format is not None:
        if options.format not in SUFFIXES:
            raise InputError(f"unknown format {options.format!r}; choose from: {listing(FORMATS)}")
        return SUFFIXES[options.format]
    for file in files:
        if file.suffix in NOT_READ:
            raise InputError(
                f"{file.path}: {file.suffix} files cannot be read; save it as CSV or Parquet"
            )
    found = {SUFFIXES.get(file.suffix[1:], "csv") for file in files}
    if len(found) > 1:
        raise InputError(
            f"the files mix {' and '.join(sorted(found))}; give them all in one format"
        )
    return found.pop()


def read_files(files: Sequence[Input], options: Options) -> tuple[Loaded, bool]:
    """Return the files as one table, and whether its first column names the rows."""
    if (kind := format_of(files, options)) == "baskets":
        return read_baskets(files, options), False
    parts = []
    for file in files:
        with file.blamed(options.encoding):
            parts.append(READERS[kind](file, options))
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    if not isinstance(parts[0].data, pa.Table):
        return _joined_matrices(files, parts), False
    tables, named = [], True
    for file, part in zip(files, parts, strict=True):
        table = file.with_keys(part.data) if kind in PARTITIONED else part.data
        headings = table.column_names
        kept = [at for at, name in enumerate(headings) if name or not _is_empty(table.column(at))]
        named &= not len(table) or bool(
            kept and names_rows(headings[kept[0]], table.column(kept[0]))
        )
        tables.append(with_unique_names(table).select(kept))
    return replace(parts[0], data=_joined_tables(files, tables), notes=notes), named


def _is_empty(cells: pa.ChunkedArray) -> bool:
    return holds_text(cells.type) and not pc.match_substring_regex(entries(cells), r"\S").true_count


def with_unique_names(table: pa.Table) -> pa.Table:
    return table.rename_columns(unique_names(table.column_names))


def names_rows(heading: object, cells: pa.ChunkedArray) -> bool:
    """Whether a first column holds the objects' names."""
    if heading not in ROW_NAME_HEADINGS:
        return False
    try:
        head = cells[:CHECKED_NAMES].cast(pa.large_string())
        return bool(pc.count_distinct(head).as_py() == len(head))
    except pa.ArrowException:  # no name is of such a type
        return False


def check_same_columns(files: Sequence[Input], names: Sequence[Sequence[str]]) -> None:
    for file, own in zip(files, names, strict=True):
        if unmatched := sorted(set(own) ^ set(names[0])):
            raise InputError(
                f"{files[0].path} and {file.path} differ in their columns: {listing(unmatched)}"
            )


def common_schema(files: Sequence[Input], schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Return the first file's columns, in types that hold every file's values."""
    check_same_columns(files, [schema.names for schema in schemas])
    fields = []
    for field in schemas[0]:
        kinds = {schema.field(field.name).type for schema in schemas} - {pa.null()}
        if len(kinds) > 1 and all(map(holds_text, kinds)):
            kinds = {pa.dictionary(pa.int32(), pa.string())}
            field = field if is_categorical(field) else storage_only(field)
        try:
            alone = [pa.schema({"": kind}) for kind in kinds or [pa.null()]]
            kind = pa.unify_schemas(alone, promote_options="permissive").types[0]
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            found = " and ".join(sorted("text" if holds_text(k) else str(k) for k in kinds))
            raise InputError(
                f"the files' columns differ in type: {field.name!r} holds {found}"
            ) from error
        fields.append(
            (storage_only(field) if field.type == pa.null() else field)
            .with_type(kind)
            .with_nullable(True)
        )
    return pa.schema(fields)


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    return pa.Table.from_arrays([table[f.name].cast(f.type) for f in schema], schema=schema)


def _joined_tables(files: Sequence[Input], tables: Sequence[pa.Table]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    schema, parts = common_schema(files, [table.schema for table in tables]), []
    for file, table in zip(files, tables, strict=True):
        with file.blamed():
            parts.append(conformed(table, schema))
    return pa.concat_tables(parts)


def _joined_matrices(files: Sequence[Input], parts: Sequence[Loaded]) -> Loaded:
    if len(parts) == 1:
        return parts[0]
    names = [
        unique_names(part.names or part.data.dtype.names or [""] * part.data.shape[1])
        for part in parts
    ]
    check_same_columns(files, names)
    matrices = [
        part.data[names[0]]
        if part.data.ndim == 1
        else part.data[:, find_names(names[0], own, "column")]
        for part, own in zip(parts, names, strict=True)
    ]
    if len({matrix.dtype.kind in "biuf" or matrix.dtype.kind for matrix in matrices}) > 1:
        raise InputError("the files' columns differ in type: some hold numbers and some do not")
    objects = (
        None if parts[0].objects is None else pa.concat_arrays([part.objects for part in parts])
    )
    return Loaded(np.concatenate(matrices), names[0], objects)
