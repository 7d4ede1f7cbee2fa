"""Counting by group with atomic additions."""

import cupy as cp
from cupyx import jit

from gpuctx.kernels.cuda.grouping import Slots
from gpuctx.kernels.cuda.launch import (
    RESIDENT_THREADS,
    device_rawkernel,
    flat,
    launch,
    rawkernel,
    thread_index,
)
from gpuctx.runtime.backend import Array

SPREAD_CELLS = 2**20
MOST_COPIES = 1024
SHARED_CELLS = 4096


def copies_for(rows: int, cells: int) -> int:
    """Return how many copies of the counts threads share, lest they all queue for a few cells."""
    wanted = max(1, min(MOST_COPIES, min(rows, SPREAD_CELLS) // cells))
    return 1 << (wanted.bit_length() - 1)


def _total(spread: Array, copies: int, size: int, classes: int) -> Array:
    counts = spread.view(cp.int64).reshape(copies, size, classes)
    return (counts.sum(axis=0) if copies > 1 else counts[0]).T


def tally(
    labels: Array | Slots, classes: int, values: Array | None, size: int, weights: Array | None
) -> Array:
    """What a kernel is told not to read is filled in so that it compiles the fewest times."""
    in_slots = isinstance(labels, Slots)
    labels, lookup = (labels.of_rows, labels.labels) if in_slots else (flat(labels),) * 2
    rows, cells = len(labels), classes * size
    values = labels.view(cp.uint8)[:1] if values is None else flat(values)
    values = values.view(cp.uint8) if values.dtype == cp.bool_ else values
    inputs = labels, lookup, int(in_slots), values, rows, classes, size
    if weights is None and cells <= SHARED_CELLS:
        copies, spread = 1, cp.zeros(cells, cp.uint64)  # atomic_add has no int64
        launch(_tally_by_block, min(rows, RESIDENT_THREADS), *inputs, spread)
    else:
        copies = copies_for(rows, cells)
        spread = cp.zeros(copies * cells, cp.uint64)
        weighing = (spread.view(cp.int64), 0) if weights is None else (flat(weights), 1)
        launch(_tally, rows, *inputs, *weighing, copies - 1, spread)
    return _total(spread, copies, size, classes)


@device_rawkernel
def _cell_of(
    i: Array, labels: Array, lookup: Array, in_slots: int, values: Array, classes: int, size: int
) -> Array:
    label = lookup[labels[i]] if in_slots else labels[i]
    value = (
        min(cp.int64(values[i]), size - 1) if size > 1 else cp.int64(0)
    )  # true is any byte but 0
    return value * classes + label


@rawkernel
def _tally(
    labels: Array, lookup: Array, in_slots: int, values: Array, rows: int, classes: int, size: int,
    weights: Array, has_weights: int, copy_mask: int, spread: Array,
) -> None:  # fmt: skip
    i = thread_index()
    if i < rows:
        cell = _cell_of(i, labels, lookup, in_slots, values, classes, size)
        weight = cp.uint64(weights[i]) if has_weights else cp.uint64(1)
        jit.atomic_add(spread, (i & copy_mask) * classes * size + cell, weight)


@rawkernel
def _tally_by_block(
    labels: Array, lookup: Array, in_slots: int, values: Array, rows: int, classes: int, size: int,
    counts: Array,
) -> None:  # fmt: skip
    """Count in each block's shared memory first. A call has under 2**31 rows, so uint32 will do."""
    cells = classes * size
    own = jit.shared_memory(cp.uint32, SHARED_CELLS)
    lane, lanes = cp.int64(jit.threadIdx.x), cp.int64(jit.blockDim.x)
    for cell in range(lane, cells, lanes):
        own[cell] = cp.uint32(0)
    jit.syncthreads()
    for i in range(thread_index(), rows, lanes * jit.gridDim.x):
        cell = _cell_of(i, labels, lookup, in_slots, values, classes, size)
        jit.atomic_add(own, cell, cp.uint32(1))
    jit.syncthreads()
    for cell in range(lane, cells, lanes):
        if own[cell] > 0:
            jit.atomic_add(counts, cell, cp.uint64(own[cell]))


def sum_rows(labels: Array, classes: int, counts: Array) -> Array:
    rows, size = counts.shape
    copies = copies_for(rows * size, classes * size)
    spread = cp.zeros(copies * classes * size, cp.uint64)
    sizes = rows, size, classes, copies - 1
    launch(_sum_rows, rows * size, flat(labels), flat(counts.T), *sizes, spread)
    return _total(spread, copies, size, classes)


@rawkernel
def _sum_rows(
    labels: Array, columns: Array, rows: int, size: int, classes: int, copy_mask: int, spread: Array
) -> None:
    t = thread_index()
    if t < rows * size and columns[t] != 0:
        column = t // rows
        cell = ((t & copy_mask) * size + column) * classes + cp.int64(labels[t - column * rows])
        jit.atomic_add(spread, cell, cp.uint64(columns[t]))
