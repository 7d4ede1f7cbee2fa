"""Finding each column's least and greatest number."""

from collections.abc import Sequence

import cupy as cp
import numpy as np
from cupyx import jit

from gpuctx.kernels.cuda.cells import (
    ADDRESS,
    BITS,
    FLOAT,
    FORM,
    STEP,
    TOP_BIT,
    Memory,
    bits_at,
    is_nan,
    key_of,
    split_float,
    values_of,
)
from gpuctx.kernels.cuda.launch import column_lanes, lane_and_column, launch, rawkernel
from gpuctx.kernels.interface import FRACTIONAL, GAPPED, WHOLE, Range
from gpuctx.runtime.backend import Array, to_host

LANES_FOR_EACH_COPY = 256  # of a column's result, lest all its threads queue for one


def ranges(matrices: Sequence[Array]) -> list[Range]:
    """The matrices must have the same number of rows."""
    if not matrices:
        return []
    memory, widths = Memory(matrices), [matrix.shape[1] for matrix in matrices]
    table = np.concatenate([memory.described(at, np.arange(w)) for at, w in enumerate(widths)])
    rows, columns = len(matrices[0]), len(table)
    lanes = column_lanes(rows, columns)
    copies = lanes // LANES_FOR_EACH_COPY + 1
    found = cp.zeros(copies * columns * 3, cp.uint64)
    sizes = rows, columns, lanes, int(memory.by_row), copies
    launch(_ranges, columns * lanes, memory.words, cp.asarray(table.reshape(-1)), *sizes, found)
    greatest = to_host(found).reshape(copies, columns, 3).max(axis=0).view(np.int64)
    parts = np.split(greatest, np.cumsum(widths[:-1]))
    return [_range(part, matrix.dtype) for part, matrix in zip(parts, matrices, strict=True)]


def _range(found: np.ndarray, dtype: np.dtype) -> Range:
    low, high, kinds = ~found[:, 0] ^ TOP_BIT, found[:, 1] ^ TOP_BIT, found[:, 2]
    least, most = values_of(low, dtype), values_of(high, dtype)
    if (all_nan := low > high).any():
        least[all_nan], most[all_nan] = np.inf, -np.inf
    return least, most, kinds.astype(np.uint8)


@rawkernel
def _ranges(
    memory: Array, table: Array, rows: int, columns: int, lanes: int, by_row: int, copies: int,
    found: Array,
) -> None:  # fmt: skip
    """Each of a column's three results is written as a word that grows from 0."""
    lane, column = lane_and_column(lanes, columns, by_row)
    if lane < lanes and column < columns:
        address = table[4 * column + ADDRESS]
        step = table[4 * column + STEP]
        bits = cp.int32(table[4 * column + BITS])
        form = cp.int32(table[4 * column + FORM])
        most = cp.int64(TOP_BIT)
        least = ~most
        kind = WHOLE
        for i in range(lane, rows, lanes):
            key = key_of(bits_at(memory, address + i * step, bits), bits, form)
            if is_nan(key, bits, form):
                kind = max(kind, GAPPED)
            else:
                least = min(least, key)
                most = max(most, key)
                if form == FLOAT and kind != FRACTIONAL:
                    _, has_fraction = split_float(key, bits)
                    kind = FRACTIONAL if has_fraction else kind
        at = 3 * (lane % copies * columns + column)
        jit.atomic_max(found, at, cp.uint64(~least ^ TOP_BIT))
        jit.atomic_max(found, at + 1, cp.uint64(most ^ TOP_BIT))
        jit.atomic_max(found, at + 2, cp.uint64(kind))
