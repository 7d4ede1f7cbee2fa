"""Grouping packed rows. Each class gets a slot, which ends up holding its first row."""

from collections.abc import Sequence
from dataclasses import dataclass

import cupy as cp
from cupyx import jit

from gpuctx.kernels.cuda.hashing import (
    EMPTY,
    empty_table,
    first_slot,
    slot_of_key,
    slots_for,
    stirred,
)
from gpuctx.kernels.cuda.launch import flat, launch, rawkernel, thread_index
from gpuctx.kernels.cuda.packing import Packing, pack, pack_by, packed_word
from gpuctx.kernels.cuda.rowsets import STRETCH_ROWS, RowSet, add_row, has_row, members_before
from gpuctx.kernels.interface import Fields, Groups, Mixed, factorize_by_bits
from gpuctx.runtime.backend import Array

SMALL_TABLE = 2**20  # slots; with their keys, they stay in a large GPU's L2 cache
SMALL_TABLE_PROBES = 32  # a longer search shows that the table is too small


@dataclass(frozen=True)
class Slots:
    """Labels as each row's slot and each slot's label, which `tally` looks up as it counts."""

    of_rows: Array
    labels: Array


def pack_and_group(fields: Sequence[Fields], shape: tuple[int, int]) -> Groups | None:
    """Rows of one word go straight from their cells to a small table, and are never stored."""
    if shape[1] > 1 or not fields or any(part.raw for part in fields):
        return None
    packing = Packing.of(fields, shape)
    if found := _in_a_small_table(packing, shape[0]):
        return found
    labels, first_rows = group(words := pack_by(packing, shape))
    return words if len(first_rows) == len(words) else words[first_rows], labels, first_rows


def _in_a_small_table(packing: Packing, rows: int) -> Groups | None:
    size = min(SMALL_TABLE, slots_for(rows))
    probes = SMALL_TABLE_PROBES if size < slots_for(rows) else size
    keys, table = empty_table(size + 1, cp.uint64), empty_table(size + 1, cp.uint32)
    slots, firsts = cp.empty(rows, cp.uint32), RowSet(rows)
    inputs = packing.memory.words, packing.plan, rows, size, probes
    launch(_pack_and_insert, rows, *inputs, keys, table, slots, firsts.gave_up)
    if (classes := _count_first_rows(table, firsts)) is None:
        return None
    words, first_rows = cp.empty(classes, cp.uint64), cp.empty(classes, cp.int64)
    launch(
        _label_slots, size + 1, size + 1, keys, table, firsts.bits, firsts.starts, words, first_rows
    )
    return words[:, None], Slots(slots.view(cp.int32), table.view(cp.int32)), first_rows


@rawkernel
def _pack_and_insert(
    memory: Array, plan: Array, rows: int, size: int, probes: int,
    keys: Array, table: Array, slots: Array, gave_up: Array,
) -> None:  # fmt: skip
    """A row of all ones looks like an empty slot, so it has the extra slot at the end."""
    i = thread_index()
    if i < rows and gave_up[0] == 0:
        word = packed_word(memory, plan, i, cp.int64(0))
        slot = size
        if word != cp.uint64(cp.int64(EMPTY)):
            slot = slot_of_key(keys, cp.int64(0), size, word, probes)
        if slot < 0:
            gave_up[0] = 1
        else:
            if cp.uint32(i) < table[slot]:
                jit.atomic_min(table, slot, cp.uint32(i))
            slots[i] = cp.uint32(slot)


def _count_first_rows(table: Array, firsts: RowSet) -> int | None:
    launch(_add_first_rows, len(table), table, len(table), firsts.bits)
    starts = firsts.count()
    return None if starts is None else int(starts[-1])


@rawkernel
def _add_first_rows(table: Array, size: int, bits: Array) -> None:
    slot = thread_index()
    if slot < size and cp.int32(table[slot]) != EMPTY:
        add_row(bits, cp.int64(table[slot]))


@rawkernel
def _label_slots(
    size: int, keys: Array, table: Array, bits: Array, starts: Array,
    words: Array, first_rows: Array,
) -> None:  # fmt: skip
    """Replace each slot's first row with its label."""
    slot = thread_index()
    if slot < size and cp.int32(table[slot]) != EMPTY:
        first = cp.int64(table[slot])
        label = members_before(bits, starts, first)
        table[slot] = cp.uint32(label)
        words[label] = keys[slot]
        first_rows[label] = first


def group(words: Array) -> tuple[Array, Array]:
    rows, (table, slots) = len(words), _inserted(words)
    firsts = RowSet(rows)
    first_rows = cp.empty(_count_first_rows(table, firsts), cp.int64)
    launch(_label_rows, rows, rows, table, firsts.bits, firsts.starts, slots, first_rows)
    return slots.view(cp.int32), first_rows


def _inserted(words: Array) -> tuple[Array, Array]:
    """Return a table of first rows, and each row's slot in it."""
    table, slots = empty_table(slots_for(len(words)), cp.uint32), cp.empty(len(words), cp.uint32)
    launch(_insert, len(words), flat(words), *words.shape, len(table), table, slots)
    return table, slots


@rawkernel
def _insert(words: Array, rows: int, width: int, size: int, table: Array, slots: Array) -> None:
    """A slot only ever passes to an equal row, so a stale read of it does no harm."""
    i = thread_index()
    if i < rows:
        state = cp.uint64(0)
        for k in range(width):
            state = stirred(state, words[i * width + k])
        slot = first_slot(state, size)
        while True:
            owner = table[slot]
            if cp.int32(owner) == EMPTY:
                owner = jit.atomic_cas(table, slot, owner, cp.uint32(i))
                if cp.int32(owner) == EMPTY:
                    break
            difference = cp.uint64(0)
            for k in range(width):
                difference |= words[cp.int64(owner) * width + k] ^ words[i * width + k]
            if difference == cp.uint64(0):
                if cp.uint32(i) < owner:
                    jit.atomic_min(table, slot, cp.uint32(i))
                break
            slot = (slot + 1) & (size - 1)
        slots[i] = cp.uint32(slot)


@rawkernel
def _label_rows(
    rows: int, table: Array, bits: Array, starts: Array, slots: Array, first_rows: Array
) -> None:
    """Replace each row's slot with its label. A first row need not look in the table."""
    i = thread_index()
    if i < rows:
        first = i if has_row(bits, i) else cp.int64(table[cp.int64(slots[i])])
        label = members_before(bits, starts, first)
        slots[i] = cp.uint32(label)
        if first == i:
            first_rows[label] = i


def mixed(words: Array, marks: Array) -> Mixed:
    """One set holds the first rows of the mixed classes and, from `apart` on, all their rows."""
    rows, (table, slots) = len(words), _inserted(words)
    apart = -(-rows // STRETCH_ROWS) * STRETCH_ROWS
    both = RowSet(2 * apart)
    launch(_add_mixed_classes, rows, rows, table, flat(marks), slots, both.bits)
    launch(_add_their_rows, rows, rows, slots, apart, both.bits)
    starts = both.count()
    assert starts is not None
    classes = int(starts[apart // STRETCH_ROWS])
    kept = int(starts[-1]) - classes
    found = cp.empty(kept, cp.int64), cp.empty(kept, cp.int32), cp.empty(classes, cp.int64)
    if kept:
        launch(_list_mixed, rows, rows, slots, apart, classes, both.bits, both.starts, *found)
    return found


@rawkernel
def _add_mixed_classes(rows: int, table: Array, marks: Array, slots: Array, bits: Array) -> None:
    """Also replace each row's slot with the first row of its class."""
    i = thread_index()
    if i < rows:
        first = cp.int64(table[cp.int64(slots[i])])
        slots[i] = cp.uint32(first)
        if marks[i] != marks[first] and not has_row(bits, first):
            add_row(bits, first)


@rawkernel
def _add_their_rows(rows: int, first_rows: Array, apart: int, bits: Array) -> None:
    i = thread_index()
    if i < rows and has_row(bits, cp.int64(first_rows[i])):
        add_row(bits, apart + i)


@rawkernel
def _list_mixed(
    rows: int, first_rows: Array, apart: int, classes: int, bits: Array, starts: Array,
    kept: Array, labels: Array, firsts: Array,
) -> None:  # fmt: skip
    i = thread_index()
    if i < rows and has_row(bits, apart + i):
        first = cp.int64(first_rows[i])
        at = members_before(bits, starts, apart + i) - classes
        label = members_before(bits, starts, first)
        kept[at] = i
        labels[at] = cp.int32(label)
        if first == i:
            firsts[label] = at


def factorize(values: Array) -> tuple[Array, Array]:
    return factorize_by_bits(pack, group, values)
