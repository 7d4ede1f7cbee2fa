"""Dictionary encoding, several times faster than Arrow's for text and close numbers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.encoding.buffers import filled, presence, stored, with_nulls
from gpuctx.encoding.levels import LONGEST_RUN
from gpuctx.kernels import choose
from gpuctx.runtime.backend import HOST
from gpuctx.values.cells import REPEATING_TEXT, is_text

LONGEST_IN_A_VIEW = 12
FEWEST_CHUNK_ROWS = 2**12
FEW_NUMBERS = 16
VIEWS = pa.string_view(), pa.binary_view()


def dictionary_encoded(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the same values. Each chunk may have its own dictionary. Numbers may fill its gaps."""
    kind, chunks = values.type, [chunk for chunk in values.chunks if len(chunk)]
    if len(values) > len(chunks) * FEWEST_CHUNK_ROWS and values.null_count < len(values):
        if is_text(kind) and (encode := choose(HOST, len(values), 0).encode_text):
            return with_one_index([_encoded_text(chunk, encode) for chunk in chunks])
        if (pa.types.is_integer(kind) or kind in (pa.bool_(), pa.date32())) and (
            run := _run(values)
        ):
            return pa.chunked_array(
                [encoded_array(*run, presence(values) if values.null_count else None)]
            )
    return without_views(values.dictionary_encode())


def with_one_index(chunks: Sequence[pa.Array]) -> pa.ChunkedArray:
    """Return encoded text as a column, with indices of a byte only if all its chunks have those."""
    if len({chunk.type for chunk in chunks}) == 1:
        return pa.chunked_array(chunks)
    return pa.chunked_array([chunk.cast(REPEATING_TEXT) for chunk in chunks], REPEATING_TEXT)


def text_array(offsets: np.ndarray, data: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def encoded_array(
    codes: np.ndarray, entries: pa.Array, present: np.ndarray | None = None
) -> pa.Array:
    return pa.DictionaryArray.from_arrays(with_nulls(codes, present), entries, safe=False)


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


def _encoded_text(chunk: pa.Array, encode: Callable[..., Any]) -> pa.Array:
    length, present = len(chunk), None
    if chunk.null_count == length:
        return chunk.cast(pa.large_string()).dictionary_encode()
    if chunk.type == pa.string_view():  # four bytes of length, and then the text if it is short
        data = np.frombuffer(chunk.buffers()[1], np.uint8, 16 * length, 16 * chunk.offset)
        starts, lengths = (
            np.arange(4, 16 * length, 16, dtype=np.int32),
            data.view(np.int32)[::4].copy(),
        )
        stops = starts + lengths
        if lengths.max() > LONGEST_IN_A_VIEW or length >= 2**27:
            return _encoded_text(chunk.cast(pa.large_string()), encode)
    else:
        kind = np.dtype(np.int32 if chunk.type == pa.string() else np.int64)
        offsets = np.frombuffer(chunk.buffers()[1], kind, length + 1, kind.itemsize * chunk.offset)
        data = np.frombuffer(chunk.buffers()[2] or b"", np.uint8)
        starts, stops = offsets[:-1], offsets[1:]
    if chunk.null_count:  # what lies under a null may be anything
        present = presence(pa.chunked_array([chunk]))
        starts, stops = (np.where(present, own, own[present.argmax()]) for own in (starts, stops))
    codes, *entries = encode(data, starts, stops)
    return encoded_array(codes, text_array(*entries), present)
