"""Finding each column's least and greatest number."""

from collections.abc import Sequence

import numpy as np

from gpuctx.kernels.cpu.compiler import kernel, read_only
from gpuctx.kernels.interface import FRACTIONAL, GAPPED, Range, extremes, flatten
from gpuctx.runtime.backend import Array

LANES = 256  # short rows are read several at a time, to fill vector registers


def ranges(matrices: Sequence[Array]) -> list[Range]:
    return [_range(matrix) for matrix in matrices]


def _range(matrix: Array) -> Range:
    if abs(matrix.strides[0]) < abs(matrix.strides[1]) and len(matrix) >= LANES:
        found = [_line_ranges(matrix[:, j : j + 1]) for j in range(matrix.shape[1])]
        low, high, kinds = map(np.concatenate, zip(*found, strict=True))
        return low, high, kinds
    return _line_ranges(matrix)


def _line_ranges(matrix: Array) -> Range:
    """Return the range of a matrix that is best read row by row."""
    rows, columns = matrix.shape
    if columns > 1 and matrix.strides[1] != matrix.itemsize:
        matrix = np.ascontiguousarray(matrix)
    flat, row_step, _ = flatten(matrix, np)
    together = max(1, LANES // columns) if row_step == columns else 1
    low, high = np.tile(matrix[0], together), np.tile(matrix[0], together)
    kinds = np.zeros(together * columns, np.uint8)
    _widen(read_only(flat), -(-rows // together), row_step * together, low, high, kinds)
    shape = together, columns
    return *extremes(low.reshape(shape), high.reshape(shape), 0), kinds.reshape(shape).max(0)


@kernel
def _widen(flat: Array, lines: int, step: int, low: Array, high: Array, kinds: Array) -> None:
    for i in range(lines):
        line = flat[i * step : i * step + low.size]
        for j in range(line.size):
            value, least, most = line[j], low[j], high[j]
            low[j] = value if (value < least) | (least != least) else least
            high[j] = value if (value > most) | (most != most) else most
            kind = FRACTIONAL * (value > np.floor(value)) + GAPPED * (value != value)
            kinds[j] = max(kinds[j], np.uint8(kind))
