"""Counting by group."""

import functools

import numpy as np

from gpuctx.backend import Array, cpu_threads
from gpuctx.kernels.cpu.compiler import kernel, popcount, read_only
from gpuctx.kernels.interface import WORD_BITS, Grouped
from gpuctx.kernels.threads import ordered_map

ROWS_WORTH_A_THREAD = 2**15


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


def tally_fields(rows: Grouped, offsets: np.ndarray, widths: np.ndarray) -> list[np.ndarray]:
    """Only the codes that are not 0 are visited, which is nearly all the work for sparse rows."""
    (length, words), ends = rows.words.shape, np.cumsum(1 << widths)
    starts, shifts = ends - (1 << widths), offsets % WORD_BITS
    owners = np.repeat(np.arange(len(widths)), widths)
    bits = np.arange(len(owners)) + (offsets - np.cumsum(widths) + widths)[owners]
    plan, wanted = np.zeros((words * WORD_BITS, 3), np.uint64), np.zeros(words * WORD_BITS, bool)
    plan[bits], wanted[bits] = np.column_stack([shifts, (1 << widths) - 1, starts])[owners], True
    masks = np.packbits(wanted, bitorder="little").view(np.uint64)
    values = np.zeros(length, np.int32) if rows.values is None else rows.values

    def count(part: int) -> Array:
        span, found = (
            slice(length * part // parts, length * (part + 1) // parts),
            np.zeros(shape, np.int64),
        )
        columns = (
            read_only(column[span]) for column in (rows.words, rows.labels, values, rows.weights)
        )
        _tally_fields(*columns, masks, plan, found)
        return found

    shape = rows.groups, rows.size, int(ends[-1]) + 1  # the last is the whole group
    parts = max(1, min(cpu_threads(), length // max(ROWS_WORTH_A_THREAD, int(np.prod(shape)) // 8)))
    counts = functools.reduce(np.add, ordered_map(count, range(parts), parts))
    counts[:, :, starts] = counts[:, :, -1:] - np.add.reduceat(counts[:, :, :-1], starts, axis=2)
    by_cell = counts.transpose(0, 2, 1)
    return [by_cell[:, a:b].reshape(-1, rows.size) for a, b in zip(starts, ends, strict=True)]


@kernel
def _tally_fields(
    words: Array,
    labels: Array,
    values: Array,
    weights: Array,
    masks: Array,
    plan: Array,
    counts: Array,
) -> None:
    one, whole = np.uint64(1), np.uint64(counts.shape[2] - 1)
    for i in range(len(words)):
        group, value, weight = np.uint64(labels[i]), np.uint64(values[i]), weights[i]
        counts[group, value, whole] += weight
        for k in range(masks.size):
            word = words[i, k] & masks[k]
            while word:
                bit = np.uint64(k * WORD_BITS + popcount(~word & (word - one)))
                code = (word >> plan[bit, 0]) & plan[bit, 1]
                counts[group, value, plan[bit, 2] + code] += weight
                word ^= code << plan[bit, 0]
