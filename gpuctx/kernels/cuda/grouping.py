"""Grouping packed rows in a hash table that all threads share."""

import cupy as cp
from cupyx import jit

from gpuctx.backend import Array
from gpuctx.kernels.cuda.launch import launch, rawkernel, thread_index
from gpuctx.kernels.interface import factorize_by_bits

EMPTY = 2**31 - 1
SMALL_TABLE = 2**20  # stays in the L2 cache
SMALL_TABLE_PROBES = 32  # a longer search shows that the table is too small


def group(words: Array) -> tuple[Array, Array]:
    rows = len(words)
    words, labels = cp.ascontiguousarray(words), cp.empty(rows, cp.int32)
    slots = labels.view(cp.uint32)
    if rows > SMALL_TABLE:
        table, overflowed = _insert_all(words, slots, SMALL_TABLE, SMALL_TABLE_PROBES)
        if not overflowed[0]:
            first_rows = cp.sort(table[table != EMPTY])
            label_of_slot = cp.searchsorted(first_rows, table).astype(cp.int32)
            launch(_look_up, rows, slots, label_of_slot, rows)
            return labels, first_rows.astype(cp.int64)

    capacity = 1 << (2 * rows - 1).bit_length()
    table, _ = _insert_all(words, slots, capacity, capacity)
    is_first = cp.empty(rows, cp.bool_)
    launch(_find_first_rows, rows, slots, table, is_first, rows)
    first_rows = cp.flatnonzero(is_first)
    if len(first_rows) < rows:
        # The table is done with, and is long enough to hold the label of each first row.
        launch(_number, len(first_rows), first_rows, table, len(first_rows))
        launch(_look_up, rows, slots, table, rows)
    return labels, first_rows


def _insert_all(words: Array, slots: Array, capacity: int, probes: int) -> tuple[Array, Array]:
    rows, width = words.shape
    table, overflowed = cp.full(capacity, EMPTY, cp.int32), cp.zeros(1, cp.int32)
    sizes = rows, width, capacity - 1, probes
    launch(_insert, rows, words.reshape(-1), *sizes, table, slots, overflowed)
    return table, overflowed


@rawkernel
def _insert(
    words: Array, rows: int, width: int, mask: int, probes: int,
    table: Array, slots: Array, overflowed: Array,
) -> None:  # fmt: skip
    """Find each row's slot, which ends up holding the first row of its class.

    A slot only ever passes to an equal row, so a stale read of it does no harm.
    """
    i = thread_index()
    if i < rows and overflowed[0] == 0:
        mixed = cp.uint64(0)
        for k in range(width):
            mixed = (mixed ^ words[i * width + k]) * cp.uint64(0x1E3779B97F4A7C15)
            mixed ^= mixed >> cp.uint64(32)
        slot = cp.int64((mixed * cp.uint64(0x3F58476D1CE4E5B9)) >> cp.uint64(32)) & mask
        for _ in range(probes):
            owner = table[slot]
            if owner == EMPTY:
                owner = jit.atomic_cas(table, slot, cp.int32(EMPTY), cp.int32(i))
                if owner == EMPTY:
                    slots[i] = cp.uint32(slot)
                    return
            difference = cp.uint64(0)
            for k in range(width):
                difference |= words[cp.int64(owner) * width + k] ^ words[i * width + k]
            if difference == cp.uint64(0):
                if i < owner:
                    jit.atomic_min(table, slot, cp.int32(i))
                slots[i] = cp.uint32(slot)
                return
            slot = (slot + 1) & mask
        overflowed[0] = 1


@rawkernel
def _find_first_rows(slots: Array, table: Array, is_first: Array, rows: int) -> None:
    """Replace each row's slot with the first row of its class."""
    i = thread_index()
    if i < rows:
        first = table[cp.int64(slots[i])]
        slots[i] = cp.uint32(first)
        is_first[i] = first == i


@rawkernel
def _number(first_rows: Array, label_of_row: Array, classes: int) -> None:
    label = thread_index()
    if label < classes:
        label_of_row[first_rows[label]] = cp.int32(label)


@rawkernel
def _look_up(indices: Array, values: Array, size: int) -> None:
    i = thread_index()
    if i < size:
        indices[i] = cp.uint32(values[cp.int64(indices[i])])


def factorize(values: Array) -> tuple[Array, Array]:
    return factorize_by_bits(values, group, cp)
