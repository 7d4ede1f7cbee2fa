"""Grouping packed rows in one hash table."""

import math
from collections.abc import Iterable

import numpy as np

from gpuctx.kernels.cpu.compiler import inlined, kernel, prefetch, read_only
from gpuctx.kernels.cpu.packing import Flags, pack_flags
from gpuctx.kernels.interface import Groups
from gpuctx.runtime.backend import Array

BATCH = 512
GROWTH = 8
SLOTS_PER_CLASS = 4
LINE_BYTES = 64
MOST_FETCHED_BYTES = 1024  # of each row, so that a batch stays in cache


def group_in_one_table(
    strips: Iterable[Array | Flags], shape: tuple[int, int], room: int, most: float = math.inf
) -> Groups | None:
    """Group strips of words, or all the rows as flags that are packed a batch at a time.

    The table starts with room for so many classes. None means that it would grow past `most`.
    """
    length, width = shape
    labels, widths = np.empty(length, np.int32), compiled_width(width)
    # Keys are numbered from 1, so that 0 can mean an empty slot.
    keys, first_rows = np.zeros(width, np.uint64), np.empty(0, np.int64)
    done = classes = stop = 0
    is_full = True
    for rows in strips:
        given = (None, rows) if isinstance(rows, tuple) else (read_only(rows).reshape(-1), None)
        start, stop = stop, length if isinstance(rows, tuple) else stop + len(rows)
        while done < stop:
            if is_full:
                if (room := min(room, classes + length - done)) > most:
                    return None
                bits = (SLOTS_PER_CLASS * room - 1).bit_length() - (room > 2**19)
                bits += 2 * (16 * room < length and room <= 2**12)  # fewer clashes, still in cache
                keys = _grown(keys, (classes + 1) * width, (room + 1) * width)
                first_rows = _grown(first_rows, classes, room)
                table = np.zeros(1 << bits, np.uint32)
                _enter(keys, width, classes, table, bits)
            state = done, classes, table, bits, keys, first_rows, labels[:stop]
            done, classes = _label(*given, *widths, start, *state)
            if is_full := done < stop:
                nearly_all_new = classes > 2**14 and classes > 0.97 * done
                room = length if nearly_all_new else room * GROWTH
    return keys.reshape(-1, width)[1 : classes + 1], labels, first_rows[:classes]


def _grown(array: Array, used: int, size: int) -> Array:
    larger = np.empty(size, array.dtype)  # by NumPy, which asks for huge pages, unlike Numba
    larger[:used] = array[:used]
    return larger


def compiled_width(width: int) -> tuple[tuple[int, ...], int | None]:
    """Pass a small width as a tuple's length, which the compiler knows and unrolls loops by."""
    return ((0,) * width, None) if width <= 4 else ((0,), width)


@inlined
def hash_row(words: Array, row: int, width: int) -> Array:
    mixed = np.uint64(0)
    for k in range(width):
        mixed = (mixed ^ words[np.uint64(row * width + k)]) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return mixed * np.uint64(0xD6E8FEB86659FD93)


@inlined
def _differ(words: Array, row: int, keys: Array, key: int, width: int) -> Array:
    difference = np.uint64(0)
    for k in range(width):
        difference |= words[np.uint64(row * width + k)] ^ keys[np.uint64(key * width + k)]
    return difference != 0


@kernel
def _enter(keys: Array, width: int, classes: int, table: Array, bits: int) -> None:
    """An entry is a class's key number, with bits of its hash in those that are left over.

    So most rows that differ are told apart without a look at the keys.
    """
    for key in range(1, classes + 1):
        mixed = hash_row(keys, key, width)
        slot = mixed >> np.uint64(64 - bits)
        while table[slot]:
            slot = (slot + np.uint64(1)) & np.uint64(table.size - 1)
        table[slot] = key | (np.uint32(mixed) & -(1 << bits))


@kernel
def _label(
    words: Array | None, flags: Flags | None, fixed: tuple[int, ...], any_width: int | None,
    start: int, done: int, classes: int, table: Array, bits: int,
    keys: Array, first_rows: Array, labels: Array,
) -> tuple[int, int]:  # fmt: skip
    """Label rows from `done` on until they or the room run out. `words` begin at row `start`."""
    width = len(fixed) if any_width is None else any_width
    one, shift, last_slot = np.uint64(1), np.uint64(64 - bits), np.uint64(table.size - 1)
    number_mask = (1 << bits) - 1
    slots, tags = np.empty(BATCH, np.uint64), np.empty(BATCH, np.uint32)
    misses = np.empty(BATCH, np.int64)
    packed = np.empty((BATCH, width), np.uint64)
    for top in range(done, labels.size, BATCH):
        found = labels[top : top + BATCH]
        if words is not None:
            batch = words[(top - start) * width :]
        if flags is not None:
            flat, row_step, runs = flags
            packed[:] = 0
            pack_flags(flat, row_step, runs, top, packed[: found.size])
            batch, fetched = packed.reshape(-1), min(runs[-1, 0] + runs[-1, 1], MOST_FETCHED_BYTES)
        # These loops try each row's first slot. None branches on the data, so the cache misses
        # of the whole batch overlap.
        for j in range(found.size):
            mixed = hash_row(batch, j, width)
            slots[j], tags[j] = mixed >> shift, np.uint32(mixed) & ~number_mask
        for j in range(found.size):
            found[j] = (table[slots[j]] & number_mask) - 1
        missed = 0
        for j in range(found.size):
            if flags is not None:  # the next batch arrives while this one is compared
                for line in range(0, LINE_BYTES if width == 1 else fetched, LINE_BYTES):
                    prefetch(flat, (top + BATCH + j) * row_step + line)
            misses[np.uint64(missed)] = j
            missed += _differ(batch, j, keys, found[j] + 1, width) | (found[j] < 0)

        for miss in range(missed):
            at = np.uint64(misses[miss])
            slot, tag = slots[at], tags[at]
            while table[slot]:
                key = table[slot] ^ tag
                if key <= number_mask and not _differ(batch, misses[miss], keys, key, width):
                    break
                slot = (slot + one) & last_slot
            else:
                if classes == first_rows.size:
                    return top + misses[miss], classes
                first_rows[np.uint64(classes)] = top + misses[miss]
                key = classes = classes + 1
                table[slot] = key | tag
                for k in range(width):
                    keys[np.uint64(key * width + k)] = batch[np.uint64(misses[miss] * width + k)]
            found[at] = key - 1
    return labels.size, classes
