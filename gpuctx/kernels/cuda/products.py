"""Gram matrices by cuBLAS: of numbers in float64, and of bits on tensor cores."""

from collections.abc import Iterable

import cupy as cp
import numpy as np

from gpuctx.kernels.cuda.launch import (
    column_lanes,
    lane_and_column,
    launch,
    rawkernel,
    thread_index,
)
from gpuctx.kernels.interface import WORD_BITS, Tile, flatten
from gpuctx.runtime.backend import Array

EXACT_ROWS = 2**24  # float32 sums of ones are exact up to here


def gram(tiles: Iterable[Tile], origin: Array) -> tuple[Array, Array]:
    width = len(origin)
    sums, products = cp.zeros(width), cp.zeros((width, width))
    for parts, weights in tiles:
        rows = len(parts[0])
        widest = max(parts, key=lambda part: part.shape[1])
        by_row = widest.shape[1] >= 8 and widest.strides[0] > widest.strides[1]
        shifted = cp.empty((rows, width), order="C" if by_row else "F")
        left, totals = 0, []
        for part in parts:
            span = slice(left, left + part.shape[1])
            totals.append(_subtract(part, origin[span], shifted[:, span]))
            left = span.stop
        if weights is None:
            sums += cp.concatenate(totals)
            products += shifted.T @ shifted
        else:
            factors = weights.astype(cp.float64)
            sums += factors @ shifted
            products += (shifted * factors[:, None]).T @ shifted
    return sums, products


def _subtract(part: Array, origin: Array, out: Array) -> Array:
    """Write `part - origin`, and return its column sums from the same pass."""
    rows, columns = part.shape
    source, target = flatten(part, cp), flatten(out, cp)
    lanes, by_row = column_lanes(rows, columns), int(source[1] >= source[2])
    totals = cp.empty(columns * lanes)
    sizes = rows, columns, lanes, by_row, int(part.dtype == cp.bool_)
    launch(_subtract_and_sum, columns * lanes, *source, *target, *sizes, origin, totals)
    return totals.reshape(columns, lanes).sum(axis=1)


@rawkernel
def _subtract_and_sum(
    flat: Array, row_step: int, column_step: int, out: Array, out_row: int, out_column: int,
    rows: int, columns: int, lanes: int, by_row: int, is_bool: int, origin: Array, totals: Array,
) -> None:  # fmt: skip
    lane, column = lane_and_column(lanes, columns, by_row)
    if lane < lanes and column < columns:
        centre = origin[column]
        total = cp.float64(0)
        for i in range(lane, rows, lanes):
            value = cp.float64(flat[i * row_step + column * column_step])
            if is_bool and value != 0:
                value = cp.float64(1)
            out[i * out_row + column * out_column] = value - centre
            total += value - centre
        totals[column * lanes + lane] = total


def bit_gram(tiles: Iterable[Array], width: int) -> Array:
    products = cp.zeros((width, width), cp.int64)
    for words in tiles:
        for top in range(0, len(words), EXACT_ROWS):
            piece = words[top : top + EXACT_ROWS]
            halves = cp.empty((len(piece), piece.shape[1] * WORD_BITS), cp.float16)
            fours = halves.reshape(-1).view(cp.uint64)
            launch(_unpack, fours.size, piece.reshape(-1).view(cp.uint8), fours, fours.size)
            products += half_gram(halves)[:width, :width].astype(cp.int64)
    return products


@rawkernel
def _unpack(packed: Array, fours: Array, size: int) -> None:
    """Turn four bits into four float16 zeros or ones (0x3C00)."""
    i = thread_index()
    if i < size:
        bits = (cp.uint64(packed[i >> 1]) >> cp.uint64((i & 1) * 4)) & cp.uint64(15)
        spread = (bits * cp.uint64(0x0000200040008001)) & cp.uint64(0x0001000100010001)
        fours[i] = spread * cp.uint64(0x3C00)


def half_gram(halves: Array) -> Array:
    """Return XᵀX of a float16 matrix in float32. CuPy's `@` would round it to float16."""
    from cupy_backends.cuda.libs import cublas

    rows, columns = halves.shape
    products = cp.empty((columns, columns), cp.float32)
    one, zero = np.ones(1, np.float32), np.zeros(1, np.float32)
    matrix = halves.data.ptr, cp.cuda.runtime.CUDA_R_16F, columns
    cublas.gemmEx(
        cp.cuda.device.get_cublas_handle(), cublas.CUBLAS_OP_N, cublas.CUBLAS_OP_T,
        columns, columns, rows, one.ctypes.data, *matrix, *matrix, zero.ctypes.data,
        products.data.ptr, cp.cuda.runtime.CUDA_R_32F, columns,
        cublas.CUBLAS_COMPUTE_32F, cublas.CUBLAS_GEMM_DEFAULT,
    )  # fmt: skip
    return products
