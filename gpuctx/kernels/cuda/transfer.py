"""Getting host data to the device through pinned memory, which copies several times faster."""

from collections.abc import Iterable, Sequence

import cupy as cp
import cupyx
import numpy as np

from gpuctx.backend import Array, Place
from gpuctx.kernels.cpu.packing import pack_into
from gpuctx.kernels.cuda.products import gram as device_gram
from gpuctx.kernels.interface import Fields, Tile


def _send(pinned: np.ndarray) -> Array:
    """Copy on a stream of its own, so that other threads' kernels run meanwhile."""
    array, copying = cp.empty(pinned.shape, pinned.dtype), cp.cuda.Stream(non_blocking=True)
    # The pool may hand out memory that work already queued is still using.
    copying.wait_event(cp.cuda.get_current_stream().record())
    array.set(pinned, copying)
    copying.synchronize()  # before the array is used, and the pinned memory goes back to its pool
    return array


def upload(matrix: np.ndarray) -> Array:
    if matrix.ndim == 2 and abs(matrix.strides[0]) < abs(matrix.strides[1]):
        return upload(matrix.T).T
    pinned = cupyx.empty_pinned(matrix.shape, matrix.dtype)
    np.copyto(pinned, matrix)
    return _send(pinned)


def pack(fields: Sequence[Fields], shape: tuple[int, int], place: Place) -> Array:
    """Pack on the host, so that only the bits travel."""
    pinned = cupyx.empty_pinned(shape, np.uint64)
    pinned.fill(0)
    return _send(pack_into(pinned, fields))


def gram(tiles: Iterable[Tile], origin: Array) -> tuple[Array, Array]:
    uploaded = (
        ([upload(part) for part in parts], None if weights is None else upload(weights))
        for parts, weights in tiles
    )
    return device_gram(uploaded, origin)
