"""Dictionary encoding. Short text is grouped as words, several times faster than Arrow does."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from gpuctx.backend import HOST
from gpuctx.kernels import choose
from gpuctx.readers.cells import is_text

LONGEST_SHORT_TEXT = 15  # bytes
LONGEST_IN_A_VIEW = 12
FEWEST_CHUNK_ROWS = 2**12
NULL = 255  # in place of a length


def dictionary_encoded(values: pa.ChunkedArray) -> pa.ChunkedArray:
    kernels, chunks = choose(HOST, len(values), 0), [chunk for chunk in values.chunks if len(chunk)]
    words, are_views = None, values.type == pa.string_view()
    if kernels.pack_text and is_text(values.type) and len(values) > len(chunks) * FEWEST_CHUNK_ROWS:
        words = _of_views(chunks) if are_views else _of_offsets(chunks, kernels.pack_text)
    if words is None:
        return values.dictionary_encode()
    nulls = values.is_null().to_numpy() if values.null_count else None
    if nulls is not None:  # what lies under a null may be anything
        words = np.where(nulls[:, None], ~np.uint64(0), words)
    labels, first_rows = kernels.group(words)
    cells = words[first_rows].view(np.uint8)
    entries = _text(cells[:, 0], cells[:, 4:]) if are_views else _text(cells[:, -1], cells)
    indices = pa.array(labels, mask=nulls)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, entries, safe=False)])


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
