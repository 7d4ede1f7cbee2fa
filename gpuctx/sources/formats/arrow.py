"""Parquet and Arrow IPC files."""

from typing import Any

import pyarrow as pa

from gpuctx.sources.formats.inputs import Input, Loaded, Options, check_columns
from gpuctx.values.cells import storage_only


def read_parquet(file: Input, options: Options) -> Loaded:
    with file.seekable() as stream:
        parquet, schema = open_parquet(stream)
        return Loaded(pa.Table.from_arrays(without_index(parquet.read()).columns, schema=schema))


def open_parquet(stream: pa.NativeFile) -> tuple[Any, pa.Schema]:
    """Open a file so that text which repeats stays dictionary-encoded, as it is stored."""
    import pyarrow.parquet as pq

    stored = pq.read_schema(stream)
    check_columns(len(stored))
    text = {field.name for field in stored if field.type in (pa.string(), pa.large_string())}
    stats = pq.read_metadata(stream)
    for group in map(stats.row_group, range(min(stats.num_row_groups, 4) * bool(text))):
        # Arrow would gather ids into one dictionary that grows with the row group.
        chunks = map(group.column, range(group.num_columns))
        text -= {
            c.path_in_schema
            for c in chunks
            if c.total_uncompressed_size > max(2**20, 4 * group.num_rows)
        }
    parquet = pq.ParquetFile(
        stream,
        read_dictionary=text,
        page_checksum_verification=True,
        buffer_size=2**20,
        pre_buffer=False,
    )
    fields = [storage_only(f) if f.name in text else f for f in parquet.schema_arrow]
    return parquet, pa.schema(filter(_is_data, fields))


def read_ipc(file: Input, options: Options) -> Loaded:
    with file.seekable() as stream:
        is_file = stream.read_at(6, 0) == b"ARROW1"
        stream.seek(0)
        table = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(stream).read_all()
    check_columns(table.num_columns)
    table.validate(full=True)  # the reader trusts the file's offsets
    return Loaded(without_index(table))


def without_index(table: pa.Table) -> pa.Table:
    return table.select([at for at, field in enumerate(table.schema) if _is_data(field)])


def _is_data(field: pa.Field) -> bool:
    """pandas saves an unnamed index as columns of this name."""
    return not field.name.startswith("__index_level_")
