"""Hash tables that all threads share. A search goes from slot to slot until it finds its own."""

import cupy as cp
from cupyx import jit

from gpuctx.kernels.cuda.launch import device_rawkernel
from gpuctx.runtime.backend import Array

EMPTY = -1  # every bit set, in a slot of any unsigned type


def slots_for(rows: int) -> int:
    """Return the size of a table that these rows leave at least half empty."""
    return 1 << (2 * rows - 1).bit_length()


def empty_table(slots: int, dtype: type) -> Array:
    table = cp.empty(slots, dtype)
    table.data.memset_async(0xFF, table.nbytes)
    return table


@device_rawkernel
def stirred(state: Array, word: Array) -> Array:
    product = (state ^ word) * cp.uint64(0x1E3779B97F4A7C15)
    return product ^ (product >> cp.uint64(32))


@device_rawkernel
def first_slot(state: Array, slots: Array) -> Array:
    return cp.int64((state * cp.uint64(0x3F58476D1CE4E5B9)) >> cp.uint64(32)) & (slots - 1)


@device_rawkernel
def slot_of_key(keys: Array, start: Array, slots: Array, key: Array, probes: Array) -> Array:
    """Return the slot of a key that is not EMPTY, in a table from `start`; -1 if none is near.

    A slot is only ever written once, so a stale read of it does no harm.
    """
    slot = first_slot(stirred(cp.uint64(0), key), slots)
    for _ in range(probes):
        held = keys[start + slot]
        if held == cp.uint64(cp.int64(EMPTY)):
            held = jit.atomic_cas(keys, start + slot, held, key)
        if held == key or held == cp.uint64(cp.int64(EMPTY)):
            return slot
        slot = (slot + 1) & (slots - 1)
    return cp.int64(-1)
