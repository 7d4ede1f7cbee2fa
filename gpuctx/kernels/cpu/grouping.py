"""Grouping packed rows in a hash table, and counting by group."""

import numpy as np

from gpuctx.backend import Array
from gpuctx.kernels.cpu.compiler import inlined, kernel, read_only
from gpuctx.kernels.interface import factorize_by_bits

BATCH = 256
FIRST_ROOM = 2**12  # classes that the first table has room for
GROWTH = 8
SLOTS_PER_CLASS = 4


def group(words: Array) -> tuple[Array, Array]:
    rows, width = words.shape
    flat = read_only(words).reshape(-1)
    labels = np.empty(rows, np.int32)
    # The table holds class + 1, and 0 where empty; `keys` has a spare first row to match.
    keys, first_rows = np.zeros(width, np.uint64), np.empty(0, np.int64)
    done, classes, room = 0, 0, FIRST_ROOM
    while done < rows:
        room = min(room, classes + rows - done)
        bits = (SLOTS_PER_CLASS * room - 1).bit_length() - (room > 2**19)
        keys = _grown(keys, (classes + 1) * width, (room + 1) * width)
        first_rows = _grown(first_rows, classes, room)
        table = np.zeros(1 << bits, np.int32)
        done, classes = _group(flat, width, done, classes, table, bits, keys, first_rows, labels)
        nearly_all_new = classes > 2**14 and classes > 0.97 * done
        room = rows if nearly_all_new else room * GROWTH
    return labels, first_rows[:classes]


def _grown(array: Array, used: int, size: int) -> Array:
    larger = np.empty(size, array.dtype)  # by NumPy, which asks for huge pages, unlike Numba
    larger[:used] = array[:used]
    return larger


@inlined
def _slot(words: Array, row: int, width: int, bits: int) -> Array:
    mixed = np.uint64(0)
    for k in range(width):
        mixed = (mixed ^ words[np.uint64(row * width + k)]) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return (mixed * np.uint64(0xD6E8FEB86659FD93)) >> np.uint64(64 - bits)


@inlined
def _differ(words: Array, row: int, keys: Array, key: int, width: int) -> Array:
    difference = np.uint64(0)
    for k in range(width):
        difference |= words[np.uint64(row * width + k)] ^ keys[np.uint64(key * width + k)]
    return difference != 0


@inlined
def _guess(
    batch: Array, width: int, table: Array, bits: int, keys: Array,
    slots: Array, labels: Array, misses: Array,
) -> int:  # fmt: skip
    """Label the rows whose class is in the first slot tried, and list the others.

    No loop branches on the data, so the cache misses of a whole batch overlap.
    """
    for j in range(labels.size):
        slots[j] = _slot(batch, j, width, bits)
    for j in range(labels.size):
        labels[j] = table[slots[j]] - 1
    missed = 0
    for j in range(labels.size):
        misses[np.uint64(missed)] = j
        missed += _differ(batch, j, keys, labels[j] + 1, width) | (labels[j] < 0)
    return missed


@kernel
def _group(
    words: Array, width: int, done: int, classes: int, table: Array, bits: int,
    keys: Array, first_rows: Array, labels: Array,
) -> tuple[int, int]:  # fmt: skip
    """Enter the known classes, then label rows from `done` on until they or the room run out."""
    one, mask = np.uint64(1), np.uint64(table.size - 1)
    for key in range(1, classes + 1):
        slot = _slot(keys, key, width, bits)
        while table[slot]:
            slot = (slot + one) & mask
        table[slot] = key

    slots, misses = np.empty(BATCH, np.uint64), np.empty(BATCH, np.int64)
    for top in range(done, labels.size, BATCH):
        batch, found = words[top * width :], labels[top : top + BATCH]
        if width == 1:  # spelled out so that it is vectorised
            missed = _guess(batch, 1, table, bits, keys, slots, found, misses)
        else:
            missed = _guess(batch, width, table, bits, keys, slots, found, misses)
        for j in misses[:missed]:
            slot = slots[j]
            while table[slot] and _differ(batch, j, keys, table[slot], width):
                slot = (slot + one) & mask
            if not table[slot]:
                if classes == first_rows.size:
                    return top + j, classes
                first_rows[classes] = top + j
                classes += 1
                table[slot] = classes
                for k in range(width):
                    keys[np.uint64(classes * width + k)] = batch[np.uint64(j * width + k)]
            found[j] = table[slot] - 1
    return labels.size, classes


def factorize(values: Array) -> tuple[Array, Array]:
    return factorize_by_bits(values, group, np)


def tally(
    labels: Array, classes: int, values: Array | None, size: int, weights: Array | None
) -> Array:
    counts = np.zeros((size, classes), np.int64)
    inputs = (None if array is None else read_only(array) for array in (labels, values, weights))
    _tally(*inputs, counts)
    return counts.T


@kernel
def _tally(labels: Array, values: Array, weights: Array, counts: Array) -> None:
    for i in range(labels.size):
        value = 0 if values is None else values[i]
        counts[np.uint64(value), np.uint64(labels[i])] += 1 if weights is None else weights[i]


def sum_rows(labels: Array, classes: int, counts: Array) -> Array:
    sums = np.zeros((counts.shape[1], classes), np.int64)
    _sum_rows(read_only(labels), read_only(counts.T), sums)
    return sums.T


@kernel
def _sum_rows(labels: Array, columns: Array, sums: Array) -> None:
    for j in range(len(columns)):
        for i in range(labels.size):
            sums[j, np.uint64(labels[i])] += columns[j, i]
