"""Counting and scoring many candidate attributes in one launch over grouped rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import cupy as cp
import numpy as np
from cupyx import jit

from gpuctx.kernels.cuda.counting import copies_for
from gpuctx.kernels.cuda.hashing import empty_table, slot_of_key, slots_for
from gpuctx.kernels.cuda.launch import column_lanes, flat, launch, rawkernel, thread_index
from gpuctx.kernels.cuda.memory import free_memory
from gpuctx.kernels.interface import Grouped
from gpuctx.runtime.backend import Array, to_host, to_hosts

CACHED_COUNTS = 2**22  # of the fields that one thread counts, so that they stay in the L2 cache
SHARE_OF_MEMORY = 1 / 4

# What a plan says of a field: its bits, and its cells, of which each has a count for each value.
OFFSET, WIDTH, FIRST_CELL, CELLS, FIELD_SIZE = range(5)


@dataclass(frozen=True)
class FieldCounts:
    """The counts of some fields, by cell and value.

    A field has a cell for each group and code or, if it is given fewer, a hash table of those that
    occur.
    """

    counts: Array
    plan: Array
    cells: np.ndarray

    @classmethod
    def of(
        cls, rows: Grouped, offsets: np.ndarray, widths: np.ndarray, cells: np.ndarray, size: int
    ) -> "FieldCounts":
        (length, words), total, firsts = (
            rows.words.shape,
            int(cells.sum()),
            np.cumsum(cells) - cells,
        )
        plan = flat(np.column_stack([offsets, widths, firsts, cells]))
        starts = np.flatnonzero(np.diff(firsts * size // CACHED_COUNTS, prepend=-1))
        copies = copies_for(length, total * size)
        counts = cp.zeros(copies * total * size, cp.uint64)
        keys = empty_table(total if (cells < rows.groups << widths).any() else 1, cp.uint64)
        values = rows.labels if rows.values is None else rows.values
        inputs = map(flat, (rows.words, rows.labels, values, rows.weights))
        bundles = flat(np.append(starts, len(cells)))
        sizes = length, words, rows.groups, size, len(starts), total, copies - 1
        launch(_count, length * len(starts), *inputs, plan, bundles, *sizes, keys, counts)
        return cls(counts.reshape(copies, -1).sum(axis=0) if copies > 1 else counts, plan, cells)


def _batches(cells: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Yield the positions of as many fields at a time as there is memory for: nearly always all."""
    room = int(SHARE_OF_MEMORY * free_memory()) // 8
    batch_of = np.cumsum(cells * (size + 1)) // room
    yield from np.split(np.arange(len(cells)), np.flatnonzero(np.diff(batch_of)) + 1)


def tally_fields(rows: Grouped, offsets: np.ndarray, widths: np.ndarray) -> list[np.ndarray]:
    cells, found = rows.groups << widths, []
    for batch in _batches(cells, rows.size):
        counts = FieldCounts.of(rows, offsets[batch], widths[batch], cells[batch], rows.size).counts
        by_cell = to_host(counts).view(np.int64).reshape(-1, rows.size)
        found += np.split(by_cell, np.cumsum(cells[batch])[:-1])
    return found


def entropies(rows: Grouped, offsets: np.ndarray, widths: np.ndarray) -> np.ndarray:
    if rows.values is not None:
        return -likelihoods(rows, offsets, widths, np.zeros((1, rows.size + 1)))[:, 0]
    # Each row is alone in its value, so only the sums by cell need be counted.
    sums = _scored(rows, offsets, widths, 1, np.zeros((1, 2)), by_value=False)
    own, *parts = to_hosts((rows.weights * cp.log(rows.weights)).sum(), *sums)
    return np.asarray(-np.concatenate(parts)[:, 0] - own)


def likelihoods(
    rows: Grouped, offsets: np.ndarray, widths: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    return np.concatenate(to_hosts(*_scored(rows, offsets, widths, rows.size, shifts, True)))


def _scored(
    rows: Grouped, offsets: np.ndarray, widths: np.ndarray, size: int, shifts: np.ndarray,
    by_value: bool,
) -> Iterator[Array]:  # fmt: skip
    """Yield a matrix for each batch, with a row for each field and a column for each smoothing."""
    cells, smoothings = np.minimum(rows.groups << widths, slots_for(len(rows.words))), len(shifts)
    for batch in _batches(cells, size):
        counted = FieldCounts.of(rows, offsets[batch], widths[batch], cells[batch], size)
        lanes = column_lanes(int(cells[batch].max()), len(batch) * smoothings)
        sums = cp.empty((len(batch), smoothings, lanes))
        sizes = size, int(by_value), len(batch), smoothings, lanes
        launch(
            _sum_terms, sums.size, counted.counts, counted.plan, flat(shifts), *sizes, sums.ravel()
        )
        yield sums.sum(axis=2)


@rawkernel
def _count(
    words: Array, labels: Array, values: Array, weights: Array, plan: Array, bundles: Array,
    rows: int, row_words: int, groups: int, size: int, bundle_count: int, total: int,
    copy_mask: int, keys: Array, counts: Array,
) -> None:  # fmt: skip
    """A thread counts one row for one bundle of fields. Bundles go one after another."""
    t = thread_index()
    if t < rows * bundle_count:
        bundle = t // rows
        i = t - bundle * rows
        value = cp.int64(values[i]) if size > 1 else cp.int64(0)
        label = cp.int64(labels[i])
        weight = cp.uint64(weights[i])
        for at in range(FIELD_SIZE * bundles[bundle], FIELD_SIZE * bundles[bundle + 1], FIELD_SIZE):
            offset = plan[at + OFFSET]
            width = plan[at + WIDTH]
            word = words[i * row_words + (offset >> 6)] >> cp.uint64(offset & 63)
            cell = (label << width) | (cp.int64(word) & ((cp.int64(1) << width) - 1))
            first = plan[at + FIRST_CELL]
            cells = plan[at + CELLS]
            if cells < groups << width:
                cell = slot_of_key(keys, first, cells, cp.uint64(cell), cells)
            jit.atomic_add(counts, ((i & copy_mask) * total + first + cell) * size + value, weight)


@rawkernel
def _sum_terms(
    counts: Array, plan: Array, shifts: Array, size: int, by_value: int, fields: int,
    smoothings: int, lanes: int, sums: Array,
) -> None:  # fmt: skip
    """A thread takes a share of one field's cells, at one smoothing."""
    t = thread_index()
    if t < fields * smoothings * lanes:
        field = t // (smoothings * lanes)
        own = (size + 1) * (t // lanes % smoothings)
        first = plan[FIELD_SIZE * field + FIRST_CELL]
        found = cp.float64(0)
        for cell in range(first + t % lanes, first + plan[FIELD_SIZE * field + CELLS], lanes):
            total = cp.uint64(0)
            parts = cp.float64(0)
            for value in range(size):
                count = counts[cell * size + value]
                total += count
                if by_value and count != 0:
                    parts += cp.float64(count) * cp.log(cp.float64(count) + shifts[own + value])
            if total != 0:
                found += parts - cp.float64(total) * cp.log(cp.float64(total) + shifts[own + size])
        sums[t] = found
