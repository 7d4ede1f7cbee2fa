"""Dictionary encoding, several times faster than Arrow's for short text and close numbers."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from gpuctx.encoding.buffers import filled, presence, stored, with_nulls
from gpuctx.encoding.levels import LONGEST_RUN
from gpuctx.kernels import choose
from gpuctx.runtime.backend import HOST
from gpuctx.values.cells import is_text

LONGEST_SHORT_TEXT = 15  # bytes
LONGEST_IN_A_VIEW = 12
FEWEST_CHUNK_ROWS = 2**12
FEW_NUMBERS = 16
VIEWS = pa.string_view(), pa.binary_view()
NULL = 255  # in place of a length


def dictionary_encoded(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """The dictionary may have entries that no row has, unless it is of text."""
    kind, chunks = values.type, [chunk for chunk in values.chunks if len(chunk)]
    found = None
    if len(values) > len(chunks) * FEWEST_CHUNK_ROWS and values.null_count < len(values):
        if is_text(kind):
            found = _short_text(values, chunks)
        elif pa.types.is_integer(kind) or kind in (pa.bool_(), pa.date32()):
            found = _run(values)
    if found is None:
        return without_views(values.dictionary_encode())
    indices = with_nulls(found[0], presence(values) if values.null_count else None)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, found[1], safe=False)])


def without_views(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return text or its dictionary as plain strings, since Arrow cannot take from views."""
    kind = values.type
    if pa.types.is_dictionary(kind) and kind.value_type in VIEWS:
        return values.cast(pa.dictionary(kind.index_type, pa.large_string(), kind.ordered))
    return values.cast(pa.large_string()) if kind in VIEWS else values


def _run(values: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array] | None:
    cells = stored(values)
    cells = cells.view(np.uint8) if cells.dtype == bool else cells
    low, high = cells.min(), cells.max()
    if values.null_count and int(high) - int(low) > FEW_NUMBERS:  # perhaps only under the nulls
        cells = filled(values, int(cells[presence(values).argmax()]))
        low, high = cells.min(), cells.max()
    if (size := int(high) - int(low) + 1) > LONGEST_RUN:
        return None
    entries = pa.array(np.arange(size).astype(cells.dtype) + low).cast(values.type)
    narrow = np.uint8 if size <= 256 else np.int32  # the difference fits, though its terms wrap
    return np.subtract(cells, low, dtype=narrow, casting="unsafe"), entries


def _short_text(
    values: pa.ChunkedArray, chunks: list[pa.Array]
) -> tuple[np.ndarray, pa.Array] | None:
    kernels, are_views = choose(HOST, len(values), 0), values.type == pa.string_view()
    if kernels.pack_text is None:
        return None
    words = _of_views(chunks) if are_views else _of_offsets(chunks, kernels.pack_text)
    if words is None:
        return None
    if values.null_count:  # what lies under a null may be anything
        words = words | (presence(values).astype(np.uint64) - np.uint64(1))[:, None]
    labels, first_rows = kernels.group(words)
    cells = words[first_rows].view(np.uint8)
    return labels, _text(cells[:, 0], cells[:, 4:]) if are_views else _text(cells[:, -1], cells)


def _text(lengths: np.ndarray, cells: np.ndarray) -> pa.Array:
    """Return the strings that start each row of bytes."""
    lengths = np.where(present := lengths != NULL, lengths, 0)
    offsets = np.append(0, np.cumsum(lengths, dtype=np.int64))
    data = cells[np.arange(cells.shape[1]) < lengths[:, None]]
    buffers = [pa.array(present).buffers()[1], pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(lengths), buffers)


def _of_views(chunks: list[pa.Array]) -> np.ndarray | None:
    """Return the views if each holds its text: four bytes of length, the text, and zeros."""
    parts = [np.frombuffer(c.buffers()[1], np.uint64, 2 * len(c), 16 * c.offset) for c in chunks]
    if any(part.view(np.uint32)[::4].max() > LONGEST_IN_A_VIEW for part in parts):
        return None
    return (parts[0] if len(parts) == 1 else np.concatenate(parts)).reshape(-1, 2)


def _of_offsets(chunks: list[pa.Array], pack_text: Callable[..., None]) -> np.ndarray | None:
    kind = np.dtype(np.int32 if chunks[0].type == pa.string() else np.int64)
    offsets = [
        np.frombuffer(c.buffers()[1], kind, len(c) + 1, kind.itemsize * c.offset) for c in chunks
    ]
    if (longest := max(int(np.diff(own).max()) for own in offsets)) > LONGEST_SHORT_TEXT:
        return None
    words, top = np.empty((sum(map(len, chunks)), longest // 8 + 1), np.uint64), 0
    for chunk, own in zip(chunks, offsets, strict=True):
        pack_text(
            own, np.frombuffer(chunk.buffers()[2] or b"", np.uint8), words[top : top + len(chunk)]
        )
        top += len(chunk)
    return words
