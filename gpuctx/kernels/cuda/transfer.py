"""Getting host data to the device through pinned memory, which copies several times faster."""

import math
from collections.abc import Iterable, Iterator, Sequence

import cupy as cp
import cupyx
import numpy as np

from gpuctx.kernels.cpu.packing import strips
from gpuctx.kernels.cuda.products import gram as device_gram
from gpuctx.kernels.interface import Fields, Tile
from gpuctx.runtime.backend import Array, Place

# Pinning takes longer than copying, so each thread sends all its rows through one small buffer.
BUFFER_BYTES = 2**22


def _buffer(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    rows = max(1, BUFFER_BYTES // (dtype.itemsize * math.prod(shape[1:])))
    return cupyx.empty_pinned((min(rows, shape[0]), *shape[1:]), dtype)  # type: ignore[no-any-return]


def _sent(pieces: Iterable[np.ndarray], shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Copy on a stream of its own, so that other threads' kernels run meanwhile."""
    array, copying, top = cp.empty(shape, dtype), cp.cuda.Stream(non_blocking=True), 0
    # The pool may hand out memory that work already queued is still using.
    copying.wait_event(cp.cuda.get_current_stream().record())
    for piece in pieces:
        array[top : top + len(piece)].set(piece, copying)
        copying.synchronize()  # before the buffer is filled again, or the array is used
        top += len(piece)
    return array


def upload(matrix: np.ndarray) -> Array:
    if matrix.nbytes <= BUFFER_BYTES:
        return cp.asarray(matrix)  # which CuPy pins itself, and does not wait for
    if matrix.ndim == 2 and abs(matrix.strides[0]) < abs(matrix.strides[1]):
        return upload(matrix.T).T
    buffer = _buffer(matrix.shape, matrix.dtype)

    def pieces() -> Iterator[np.ndarray]:
        for top in range(0, len(matrix), len(buffer)):
            np.copyto(piece := buffer[: len(matrix) - top], matrix[top : top + len(buffer)])
            yield piece

    return _sent(pieces(), matrix.shape, matrix.dtype)


def pack(fields: Sequence[Fields], shape: tuple[int, int], place: Place) -> Array:
    """Pack on the host, so that only the bits travel."""
    dtype = np.dtype(np.uint64)
    return _sent(strips(fields, shape, _buffer(shape, dtype)), shape, dtype)


def gram(tiles: Iterable[Tile], origin: Array) -> tuple[Array, Array]:
    uploaded = (
        ([upload(part) for part in parts], None if weights is None else upload(weights))
        for parts, weights in tiles
    )
    return device_gram(uploaded, origin)


def unpin() -> None:
    """Give back the pinned memory that nothing is using, which the system cannot swap out."""
    cp.get_default_pinned_memory_pool().free_all_blocks()
