"""Between Arrow's buffers and NumPy. Arrow's own functions branch at every null, at 2 ns a cell."""

import numpy as np
import pyarrow as pa
from pyarrow.types import is_floating, is_unsigned_integer


def stored(values: pa.ChunkedArray) -> np.ndarray:
    """Return bools, numbers or days as an array. What lies under a null may be anything."""
    parts = [_stored(chunk) for chunk in values.chunks or [pa.array([], values.type)]]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def presence(values: pa.ChunkedArray) -> np.ndarray:
    return stored(values.is_valid())


def filled(values: pa.ChunkedArray, fill: int, kind: type | None = None) -> np.ndarray:
    """Return whole numbers, perhaps as another kind, with `fill` for null."""
    cells: np.ndarray = np.asarray(stored(values), kind) ^ fill
    cells *= presence(values)
    cells ^= fill
    return cells


def with_nan(values: pa.ChunkedArray) -> np.ndarray:
    """Return floats, with every bit set for null, which makes a NaN."""
    cells = stored(values)
    bits = cells.view(f"i{cells.itemsize}") | (presence(values).view(np.int8) - 1)
    return np.asarray(bits.view(cells.dtype))


def with_nulls(cells: np.ndarray, present: np.ndarray | None) -> pa.Array:
    """Wrap an array of numbers."""
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(cells))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(cells.dtype), len(cells), buffers)


def _stored(chunk: pa.Array) -> np.ndarray:
    data, stop = chunk.buffers()[1] or b"", chunk.offset + len(chunk)
    if chunk.type == pa.bool_():
        packed = np.frombuffer(data, np.uint8)[chunk.offset // 8 : -(-stop // 8)]
        bits = np.unpackbits(packed, bitorder="little")[chunk.offset % 8 :]
        return bits[: len(chunk)].view(bool)
    letter = "f" if is_floating(chunk.type) else "u" if is_unsigned_integer(chunk.type) else "i"
    kind = np.dtype(f"{letter}{chunk.type.byte_width}")
    return np.frombuffer(data, kind, len(data) // kind.itemsize)[chunk.offset : stop]
