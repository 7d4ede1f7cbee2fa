"""Arrow IPC files and streams."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.sources.batches import without_index
from gpuctx.sources.formats.inputs import Input, Options, check_columns
from gpuctx.sources.formats.tables import TablePart


def open_ipc(file: Input, options: Options) -> "IpcPart":
    with file.seekable() as stream:
        schema = _reader(stream).schema
    check_columns(len(schema))
    columns = without_index(schema)
    return IpcPart(file, pa.schema(map(schema.field, columns)), columns)


@dataclass
class IpcPart(TablePart):
    columns: list[int]  # where each of its own stands in the file

    def _read(self, positions: Sequence[int], size: float) -> Iterator[pa.Table]:
        in_order = sorted(positions)
        options = pa.ipc.IpcReadOptions(included_fields=[self.columns[at] for at in in_order])
        with self.file.seekable() as stream:
            table = _reader(stream, options).read_all()
        table.validate(full=True)  # the reader trusts the file's offsets
        yield table.select(np.searchsorted(in_order, positions).tolist())


def _reader(stream: pa.NativeFile, options: Any = None) -> Any:
    is_file = stream.read_at(6, 0) == b"ARROW1"
    stream.seek(0)
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(stream, options=options)
