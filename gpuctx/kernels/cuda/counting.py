"""Counting by group with atomic additions."""

import cupy as cp
from cupyx import jit

from gpuctx.backend import Array
from gpuctx.kernels.cuda.launch import RESIDENT_THREADS, launch, rawkernel, thread_index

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
    labels: Array, classes: int, values: Array | None, size: int, weights: Array | None
) -> Array:
    rows, cells = len(labels), classes * size
    in_shared_memory = weights is None and cells <= SHARED_CELLS
    copies = 1 if in_shared_memory else copies_for(rows, cells)
    spread = cp.zeros(copies * cells, cp.uint64)  # atomic_add has no int64
    labels = cp.ascontiguousarray(labels)
    inputs = [
        argument
        for array in (values, weights)
        for argument in ((labels, 0) if array is None else (cp.ascontiguousarray(array), 1))
    ]
    if in_shared_memory:
        threads = min(rows, RESIDENT_THREADS)
        launch(_tally_by_block, threads, labels, *inputs[:2], rows, classes, cells, spread)
    else:
        launch(_tally, rows, labels, *inputs, rows, classes, cells, copies - 1, spread)
    return _total(spread, copies, size, classes)


@rawkernel
def _tally(
    labels: Array, values: Array, has_values: int, weights: Array, has_weights: int,
    rows: int, classes: int, cells: int, copy_mask: int, spread: Array,
) -> None:  # fmt: skip
    i = thread_index()
    if i < rows:
        cell = (i & copy_mask) * cells + cp.int64(labels[i])
        if has_values:
            cell += cp.int64(values[i]) * classes
        jit.atomic_add(spread, cell, cp.uint64(weights[i]) if has_weights else cp.uint64(1))


@rawkernel
def _tally_by_block(
    labels: Array,
    values: Array,
    has_values: int,
    rows: int,
    classes: int,
    cells: int,
    counts: Array,
) -> None:
    """Count in each block's shared memory first. A call has under 2**31 rows, so uint32 will do."""
    own = jit.shared_memory(cp.uint32, SHARED_CELLS)
    lane, lanes = cp.int64(jit.threadIdx.x), cp.int64(jit.blockDim.x)
    for cell in range(lane, cells, lanes):
        own[cell] = cp.uint32(0)
    jit.syncthreads()
    for i in range(thread_index(), rows, lanes * jit.gridDim.x):
        value = cp.int64(values[i]) if has_values else cp.int64(0)
        jit.atomic_add(own, value * classes + labels[i], cp.uint32(1))
    jit.syncthreads()
    for cell in range(lane, cells, lanes):
        if own[cell] > 0:
            jit.atomic_add(counts, cell, cp.uint64(own[cell]))


def sum_rows(labels: Array, classes: int, counts: Array) -> Array:
    rows, size = counts.shape
    copies = copies_for(rows * size, classes * size)
    spread = cp.zeros(copies * classes * size, cp.uint64)
    columns = cp.ascontiguousarray(counts.T).reshape(-1)
    sizes = rows, size, classes, copies - 1
    launch(_sum_rows, rows * size, cp.ascontiguousarray(labels), columns, *sizes, spread)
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
