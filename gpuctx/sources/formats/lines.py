"""Files with a row to a line: blocks are parsed in parallel, and equal lines only once."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

BLOCK_BYTES = 2**24
SAMPLED_LINES = 2**15
WORTH_GROUPING = 0.9  # the share of those that are distinct, at most


def blocks(path: Path, skipped_lines: int) -> Iterator[tuple[int, int]]:
    """Yield the start and size of runs of whole lines."""
    with path.open("rb") as file:
        start, size = sum(len(file.readline()) for _ in range(skipped_lines)), path.stat().st_size
        while start < size:
            file.seek(min(start + BLOCK_BYTES, size))
            stop = file.tell() + len(file.readline())
            yield start, stop - start
            start = stop


def parsed(path: Path, block: tuple[int, int], parse: Callable[[pa.Buffer], pa.Table]) -> pa.Table:
    """Return a block's rows. `parse` must give at least one row for each line."""
    with pa.OSFile(str(path)) as file:
        file.seek(block[0])
        data = file.read_buffer(block[1])
    cells = np.frombuffer(data, np.uint8)
    if _repeat(data, cells):
        lines = _lines(data, cells).dictionary_encode()
        distinct = lines.dictionary
        table = parse(distinct.buffers()[2][: distinct.total_values_length])
        if len(table) == len(distinct):  # or else a lone carriage return ends a row
            columns = [_spread(column.combine_chunks(), lines.indices) for column in table.columns]
            return pa.Table.from_arrays(columns, schema=table.schema)
    return parse(data)


def _lines(data: pa.Buffer, cells: np.ndarray) -> pa.Array:
    """Return the lines, each with its end, over the same memory."""
    edges = np.concatenate([[0], np.flatnonzero(cells[:-1] == ord("\n")) + 1, [len(cells)]])
    return pa.Array.from_buffers(
        pa.large_binary(), len(edges) - 1, [None, pa.py_buffer(edges), data]
    )


def _repeat(data: pa.Buffer, cells: np.ndarray) -> bool:
    sample = _lines(data, cells[: len(cells) // 8 + 1])[:SAMPLED_LINES]
    return bool(len(sample.unique()) <= WORTH_GROUPING * len(sample))


def _spread(column: pa.Array, rows: pa.Array) -> pa.Array:
    if not pa.types.is_dictionary(column.type):
        return column.take(rows)
    return pa.DictionaryArray.from_arrays(column.indices.take(rows), column.dictionary, safe=False)
