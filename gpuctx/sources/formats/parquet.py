"""Parquet files."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from gpuctx.runtime.threads import cpu_threads, ordered_map
from gpuctx.sources.batches import without_index
from gpuctx.sources.formats.inputs import Input, Options, check_columns
from gpuctx.sources.formats.tables import PART_ROWS, TablePart, rows_in_a_batch
from gpuctx.sources.parts import Part
from gpuctx.values.cells import storage_only

SAMPLED_GROUPS = 4
MOST_THREADS = 2  # each has two batches in hand; with more cores, Arrow shares out the columns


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
    return ParquetPart(file, own, metadata, text, sizes, length=sum(sizes.values()))


@dataclass
class ParquetPart(TablePart):
    metadata: Any
    encoded: set[str]
    row_groups: dict[int, int]  # the number of rows in each

    def split(self) -> Sequence[Part]:
        lengths = ((run, sum(run.values())) for run in self._runs(PART_ROWS))
        return [replace(self, row_groups=run, length=self.length and rows) for run, rows in lengths]

    def _runs(self, rows: int) -> list[dict[int, int]]:
        """Return neighbouring row groups, about so many rows at a time."""
        starts = itertools.accumulate(self.row_groups.values(), initial=0)
        runs = itertools.groupby(
            zip(self.row_groups.items(), starts, strict=False), lambda g: g[1] // rows
        )
        return [dict(group for group, _ in run) for _, run in runs]

    def _read(self, positions: Sequence[int], size: float) -> Iterator[pa.Table]:
        """Runs of row groups are read in parallel, unless a group is too large for one batch."""
        fields = list(map(self.own.field, positions))
        rows = rows_in_a_batch(size, sum(_cell_bytes(own.type) for own in fields))
        headings = list(dict.fromkeys(own.name for own in fields))
        runs, threads = self._runs(rows), min(cpu_threads(), MOST_THREADS)
        has_spare_cores = cpu_threads() > min(threads, len(runs))

        def read(run: Iterable[int]) -> pa.Table:
            with self._opened() as parquet:
                return parquet.read_row_groups(list(run), headings, use_threads=has_spare_cores)

        def in_batches() -> Iterator[pa.Table]:
            with self._opened() as parquet:
                yield from map(
                    pa.table, parquet.iter_batches(rows, list(self.row_groups), headings)
                )

        is_large = max(self.row_groups.values(), default=0) > 2 * rows
        # Arrow finds columns by heading, and gives all that share one.
        repeats = [
            self.own.get_all_field_indices(self.own.field(at).name).index(at) for at in positions
        ]
        for table in (
            in_batches()
            if is_large
            else ordered_map(read, runs, threads if len(runs) >= threads else 1)
        ):
            found = [table.schema.get_all_field_indices(own.name) for own in fields]
            yield table.select([alike[k] for alike, k in zip(found, repeats, strict=True)])

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow.parquet as pq

        with self.file.seekable() as stream:
            yield pq.ParquetFile(
                stream, metadata=self.metadata, read_dictionary=self.encoded,
                page_checksum_verification=True, buffer_size=2**20, pre_buffer=False,
            )  # fmt: skip


def _cell_bytes(kind: pa.DataType) -> int:
    if pa.types.is_primitive(kind):
        return int(-(-kind.bit_width // 8))
    return 4 if pa.types.is_dictionary(kind) else 32
