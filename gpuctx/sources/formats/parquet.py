"""Parquet files."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.sources.batches import without_index
from gpuctx.sources.formats.inputs import Input, Options, check_columns
from gpuctx.sources.formats.tables import PART_ROWS, TablePart, rows_in_a_batch
from gpuctx.sources.parts import Part
from gpuctx.values.cells import storage_only

SAMPLED_GROUPS = 4


def open_parquet(file: Input, options: Options) -> "ParquetPart":
    """Text that repeats stays dictionary-encoded, as it is stored."""
    import pyarrow.parquet as pq

    with file.seekable() as stream:
        stored = pq.ParquetFile(stream)
        metadata, schema = stored.metadata, stored.schema_arrow
        check_columns(len(schema))
        text = {own.name for own in schema if own.type in (pa.string(), pa.large_string())}
        groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
        for group in groups[:SAMPLED_GROUPS] if text else ():
            # Arrow would gather ids into one dictionary that grows with the row group.
            chunks, most = (
                map(group.column, range(group.num_columns)),
                max(2**20, 4 * group.num_rows),
            )
            text -= {c.path_in_schema for c in chunks if c.total_uncompressed_size > most}
        schema = pq.ParquetFile(stream, metadata=metadata, read_dictionary=text).schema_arrow
    fields = map(schema.field, without_index(schema))
    own = pa.schema(storage_only(own) if own.name in text else own for own in fields)
    sizes = {at: group.num_rows for at, group in enumerate(groups)}
    return ParquetPart(file, own, text, sizes, length=sum(sizes.values()))


@dataclass
class ParquetPart(TablePart):
    encoded: set[str]
    row_groups: dict[int, int]  # the number of rows in each

    def split(self) -> Sequence[Part]:
        sizes = np.array(list(self.row_groups.values()), int)
        edges = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // PART_ROWS)) + 1
        runs = [
            {at: self.row_groups[at] for at in run.tolist()}
            for run in np.split(np.arange(len(sizes)), edges)
        ]
        is_known = self.length is not None
        return [
            replace(self, row_groups=run, length=sum(run.values()) if is_known else None)
            for run in runs
        ]

    def _read(self, positions: Sequence[int], size: float) -> Iterator[pa.Table]:
        import pyarrow.parquet as pq

        fields = list(map(self.own.field, positions))
        rows = rows_in_a_batch(size, sum(_cell_bytes(own.type) for own in fields))
        # Arrow finds columns by heading, and gives all that share one.
        repeats = [
            self.own.get_all_field_indices(own.name).index(at)
            for at, own in zip(positions, fields, strict=True)
        ]
        headings, groups = list(dict.fromkeys(own.name for own in fields)), list(self.row_groups)
        with self.file.seekable() as stream:
            parquet = pq.ParquetFile(
                stream, read_dictionary=self.encoded, page_checksum_verification=True,
                buffer_size=2**20, pre_buffer=False,
            )  # fmt: skip
            tables: Any = (
                pa.table(batch) for batch in parquet.iter_batches(rows, groups, headings)
            )
            if size == math.inf:
                tables = [parquet.read_row_groups(groups, headings)]
            for table in tables:
                found = [table.schema.get_all_field_indices(own.name) for own in fields]
                yield table.select([alike[k] for alike, k in zip(found, repeats, strict=True)])


def _cell_bytes(kind: pa.DataType) -> int:
    if pa.types.is_primitive(kind):
        return int(-(-kind.bit_width // 8))
    return 4 if pa.types.is_dictionary(kind) else 32
