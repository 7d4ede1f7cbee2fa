"""Parquet files."""

from pathlib import Path

import pyarrow as pa

from gpuctx.readers.cells import storage_only


def read_parquet(path: Path) -> pa.Table:
    """Read a file, keeping text dictionary-encoded as it is stored."""
    import pyarrow.parquet as pq

    with pa.OSFile(str(path)) as file:
        schema = pq.read_schema(file)
        text = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
        table = pq.ParquetFile(file, read_dictionary=text).read()
    fields = [storage_only(field) if field.name in text else field for field in table.schema]
    table = pa.table(table.columns, schema=pa.schema(fields))
    # pandas saves an unnamed index as columns of this name.
    return table.select(
        [i for i, f in enumerate(fields) if not f.name.startswith("__index_level_")]
    )
