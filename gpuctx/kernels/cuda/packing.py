"""Finding columns' ranges and packing their codes into words."""

from collections.abc import Sequence

import cupy as cp
import numpy as np

from gpuctx.backend import Array, Place
from gpuctx.kernels.cuda.launch import (
    column_lanes,
    lane_and_column,
    launch,
    rawkernel,
    thread_index,
)
from gpuctx.kernels.interface import FRACTIONAL, GAPPED, WHOLE, WORD_BITS, Fields, extremes, flatten


def ranges(matrix: Array) -> tuple[Array, Array, Array]:
    rows, columns = matrix.shape
    flat, *steps = flatten(matrix, cp)
    lanes, by_row = column_lanes(rows, columns, *steps)
    low, high = cp.empty(columns * lanes, flat.dtype), cp.empty(columns * lanes, flat.dtype)
    kinds = cp.empty(columns * lanes, cp.uint8)
    launch(_ranges, columns * lanes, flat, rows, columns, *steps, lanes, by_row, low, high, kinds)
    shape = columns, lanes
    return *extremes(low.reshape(shape), high.reshape(shape), 1), kinds.reshape(shape).max(1)


@rawkernel
def _ranges(
    flat: Array, rows: int, columns: int, row_step: int, column_step: int,
    lanes: int, by_row: int, low: Array, high: Array, kinds: Array,
) -> None:  # fmt: skip
    lane, column = lane_and_column(lanes, columns, by_row)
    if lane < lanes and column < columns:
        least = flat[lane * row_step + column * column_step]
        most = least
        kind = cp.uint8(WHOLE)
        for i in range(lane, rows, lanes):
            value = flat[i * row_step + column * column_step]
            least = value if value < least or least != least else least
            most = value if value > most or most != most else most
            if cp.float64(value) > cp.floor(cp.float64(value)):
                kind = cp.uint8(FRACTIONAL)
            if value != value and kind == cp.uint8(WHOLE):
                kind = cp.uint8(GAPPED)
        low[column * lanes + lane] = least
        high[column * lanes + lane] = most
        kinds[column * lanes + lane] = kind


def pack(fields: Sequence[Fields], shape: tuple[int, int], place: Place) -> Array:
    rows, width = shape
    if len(fields) == 1 and _fills_words(fields[0], width):
        words = cp.empty(shape, cp.uint64)
        eights = fields[0].matrix.reshape(-1).view(cp.uint64)
        launch(
            _pack_flags, words.size * 2, eights, words.reshape(-1).view(cp.uint32), words.size * 2
        )
        return words
    words = cp.zeros(shape, cp.uint64)
    for part in fields:
        flat, row_step, column_step = flatten(part.matrix, cp)
        plan, spans = part.plan(column_step)
        tables = cp.asarray(np.concatenate([spans.reshape(-1), plan.reshape(-1)]))
        sizes = rows, row_step, width, len(spans)
        launch(_pack_fields, rows * len(spans), flat, *sizes, tables, words.reshape(-1))
    return words


def _fills_words(part: Fields, width: int) -> bool:
    """Whether the matrix, read straight through, gives every bit of the words in order."""
    every = np.arange(width * WORD_BITS)
    return bool(
        part.are_flags
        and part.matrix.shape[1] == len(every)
        and part.matrix.flags.c_contiguous
        and address(part.matrix) % 8 == 0
        and np.array_equal(part.columns, every)
        and np.array_equal(part.offsets, every)
    )


def address(array: Array) -> int:
    return int(array.data.ptr)


@rawkernel
def _pack_flags(eights: Array, halves: Array, size: int) -> None:
    i = thread_index()
    if i < size:
        low_bits = cp.uint64(0x7F7F7F7F7F7F7F7F)
        half = cp.uint64(0)
        for k in range(4):
            eight = eights[4 * i + k]
            flags = ((((eight & low_bits) + low_bits) | eight) & ~low_bits) >> cp.uint64(7)
            # The product gathers the lowest bit of each byte in the highest byte.
            byte = (flags * cp.uint64(0x0102040810204080)) >> cp.uint64(56)
            half |= byte << cp.uint64(8 * k)
        halves[i] = cp.uint32(half)


@rawkernel
def _pack_fields(
    flat: Array, rows: int, row_step: int, width: int, spans: int, tables: Array, words: Array
) -> None:
    """Build one word of one row. `tables` is the spans of `Fields.plan`, then its fields."""
    t = thread_index()
    if t < rows * spans:
        span = t // rows
        row = t - span * rows
        word = cp.uint64(0)
        for f in range(tables[3 * span + 1], tables[3 * span + 2]):
            at = 3 * spans + 4 * f
            value = flat[row * row_step + tables[at]]
            code = cp.int64(value) - tables[at + 1] if value == value else cp.int64(0)
            word |= cp.uint64(min(code, tables[at + 2])) << cp.uint64(tables[at + 3])
        words[row * width + tables[3 * span]] |= word
