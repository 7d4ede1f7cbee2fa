"""Reading cells of any type, in any order, from any number of matrices, in one kernel.

A kernel is given one array of words that spans them all, and each column's address in it. A cell
becomes a **key**: an int64 that sorts as the cell does. So one compiled kernel serves every type,
and none does float64 arithmetic, which consumer cards are slow at.
"""

from collections.abc import Sequence

import cupy as cp
import numpy as np

from gpuctx.kernels.cuda.launch import device_rawkernel
from gpuctx.runtime.backend import Array

UNSIGNED, SIGNED, FLOAT = range(3)
TOP_BIT = -(2**63)

# What `Memory.described` says of a column.
ADDRESS, STEP, BITS, FORM = range(4)


class Memory:
    """The device memory under some matrices."""

    def __init__(self, matrices: Sequence[Array]) -> None:
        self.matrices = [_aligned(matrix) for matrix in matrices]
        starts, ends = zip(*map(_extent, self.matrices), strict=True)
        self.origin = min(starts) // 8 * 8
        size = -(-(max(ends) - self.origin) // 8)
        memory = cp.cuda.UnownedMemory(self.origin, 8 * size, self.matrices, matrices[0].device.id)
        self.words = cp.ndarray(size, cp.uint64, cp.cuda.MemoryPointer(memory, 0))

    def described(self, matrix: int, columns: np.ndarray) -> np.ndarray:
        """Return a row for each of some columns. Addresses and steps are in bytes."""
        cells = self.matrices[matrix]
        form = {"f": FLOAT, "i": SIGNED}.get(cells.dtype.kind, UNSIGNED)
        table = np.tile([0, cells.strides[0], 8 * cells.itemsize, form], (len(columns), 1))
        table[:, ADDRESS] = cells.data.ptr - self.origin + columns * cells.strides[1]
        return table

    @property
    def by_row(self) -> bool:
        """Whether the widest matrix is best read row by row."""
        widest = max(self.matrices, key=lambda matrix: matrix.shape[1])
        return bool(widest.shape[1] > 1 and abs(widest.strides[0]) >= abs(widest.strides[1]))


def _aligned(matrix: Array) -> Array:
    """No cell may cross from one word to the next."""
    is_aligned = not any(size % matrix.itemsize for size in (matrix.data.ptr, *matrix.strides))
    return matrix if is_aligned else matrix.copy()


def _extent(matrix: Array) -> tuple[int, int]:
    reaches = [(size - 1) * step for size, step in zip(matrix.shape, matrix.strides, strict=True)]
    start = matrix.data.ptr + sum(min(reach, 0) for reach in reaches)
    return start, start + sum(map(abs, reaches)) + matrix.itemsize


def keys_of(values: np.ndarray) -> np.ndarray:
    """Return the keys of numbers on the host."""
    if values.dtype.kind == "f":
        sizes = np.abs(values).view(f"i{values.itemsize}").astype(np.int64)
        return np.asarray(np.where(values < 0, -sizes, sizes))
    return np.asarray(values.astype(np.int64) ^ (0 if values.dtype.kind == "i" else TOP_BIT))


def values_of(keys: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return the numbers that have these keys."""
    if dtype.kind == "f":
        sizes = np.abs(keys).astype(f"i{dtype.itemsize}").view(dtype)
        return np.asarray(np.where(keys < 0, -sizes, sizes))
    return np.asarray(keys ^ (0 if dtype.kind == "i" else TOP_BIT)).astype(dtype)


@device_rawkernel
def bits_at(memory: Array, address: Array, bits: Array) -> Array:
    """Return a cell's bits, at the top of a word. Those of other cells follow."""
    return memory[address >> 3] << cp.uint64(64 - bits - 8 * (cp.int32(address) & 7))


@device_rawkernel
def key_of(top: Array, bits: Array, form: Array) -> Array:
    """Return the key of a cell from `bits_at`. A float's is its size in bits, with its sign."""
    if form == SIGNED:
        return cp.int64(top) >> (64 - bits)
    if form == UNSIGNED:
        return cp.int64(top >> cp.uint64(64 - bits)) ^ TOP_BIT
    size = cp.int64((top << cp.uint64(1)) >> cp.uint64(65 - bits))
    return -size if cp.int64(top) < 0 else size


@device_rawkernel
def is_nan(key: Array, bits: Array, form: Array) -> Array:
    infinity = cp.int64(0x7F800000) if bits == 32 else cp.int64(0x7FF0000000000000)
    return form == FLOAT and (key > infinity or key < -infinity)


@device_rawkernel
def split_float(key: Array, bits: Array) -> Array:
    """Return a float's whole part, and whether it has a fraction.

    The whole part is right only where floats of its type hold every whole number.
    """
    digits = 23 if bits == 32 else 52
    size = -key if key < 0 else key
    exponent = cp.int32(size >> digits) - (127 if bits == 32 else 1023)
    if exponent < 0:
        return cp.int64(0), size != 0
    leading = cp.int64(1) << digits
    mantissa = (size & (leading - 1)) | leading
    after_the_point = max(digits - exponent, 0)
    whole = mantissa >> after_the_point
    return (-whole if key < 0 else whole), (whole << after_the_point) != mantissa


@device_rawkernel
def bytes_at(memory: Array, address: Array, count: Array) -> Array:
    """Return a word that starts with so many bytes, up to 8, from any address."""
    skipped = cp.int32(address) & 7
    word = memory[address >> 3] >> cp.uint64(8 * skipped)
    if skipped + count > 8:
        word |= memory[(address >> 3) + 1] << cp.uint64(64 - 8 * skipped)
    return word
