"""Counting many fields of packed rows in one pass, by group and decision value."""

import functools
from collections.abc import Callable

import numpy as np

from gpuctx.kernels.cpu.compiler import kernel, popcount, read_only
from gpuctx.kernels.interface import WORD_BITS, Grouped
from gpuctx.runtime.backend import Array
from gpuctx.runtime.threads import cpu_threads, ordered_map

ROWS_WORTH_A_THREAD = 2**15
CACHED_CELLS = 2**17
BUNDLE_BITS = 8
SPARSE_BITS = 48  # with under one in so many set, it is quicker to visit only those


def tally_fields(rows: Grouped, offsets: np.ndarray, widths: np.ndarray) -> list[np.ndarray]:
    sample = rows.words[:: len(rows.words) // 64 + 1]
    is_sparse = np.bitwise_count(sample).sum() * SPARSE_BITS < len(sample) * widths.sum()
    found = (_by_set_bits if is_sparse else _by_bundles)(rows, offsets, widths)
    return [counts.transpose(0, 2, 1).reshape(-1, rows.size) for counts in found]


def _counted(count: Callable[..., None], rows: Grouped, cells: int, *plan: np.ndarray) -> Array:
    """Run a kernel on shares of the rows, and return its counts by group, value and cell."""
    length, shape = len(rows.words), (rows.groups, rows.size, cells)
    values = np.zeros(length, np.int32) if rows.values is None else rows.values
    worth = max(ROWS_WORTH_A_THREAD, rows.groups * rows.size * cells // 8)
    parts = max(1, min(cpu_threads(), length // worth))

    def share(part: int) -> Array:
        span = slice(length * part // parts, length * (part + 1) // parts)
        found = np.zeros(shape, np.int64)
        count(
            *(read_only(c[span]) for c in (rows.words, rows.labels, values, rows.weights)),
            *plan,
            found,
        )
        return found

    return functools.reduce(np.add, ordered_map(share, range(parts), parts))


def _by_bundles(rows: Grouped, offsets: np.ndarray, widths: np.ndarray) -> list[Array]:
    """Count neighbouring fields as one, as many as stay in cache, and sum each out afterwards."""
    room = min(CACHED_CELLS, len(rows.words)) / (rows.groups * rows.size * widths.sum())
    most = max((bits for bits in range(1, BUNDLE_BITS + 1) if 2**bits / bits <= room), default=1)
    bundles: list[list[int]] = []  # the first bit and the end of each
    owners = np.empty(len(offsets), np.int64)
    for field in np.argsort(offsets).tolist():
        start, end = int(offsets[field]), int(offsets[field] + widths[field])
        if (
            not bundles
            or end - bundles[-1][0] > most
            or start // WORD_BITS > bundles[-1][0] // WORD_BITS
        ):
            bundles.append([start, end])
        bundles[-1][1], owners[field] = end, len(bundles) - 1
    firsts, ends = np.array(bundles).T
    sizes = 1 << (ends - firsts)
    edges = np.append(0, np.cumsum(sizes))
    plan = np.column_stack([*np.divmod(firsts, WORD_BITS), sizes - 1, edges[:-1]]).astype(np.uint64)
    counts = _counted(_count_bundles, rows, int(edges[-1]), plan)
    return [
        counts[:, :, edges[at] : edges[at + 1]]
        .reshape(*counts.shape[:2], -1, 1 << width, 1 << (offset - firsts[at]))
        .sum(axis=(2, 4))
        for at, offset, width in zip(owners, offsets, widths, strict=True)
    ]


@kernel
def _count_bundles(
    words: Array, labels: Array, values: Array, weights: Array, plan: Array, counts: Array
) -> None:
    for i in range(len(words)):
        group, value, weight = np.uint64(labels[i]), np.uint64(values[i]), weights[i]
        for b in range(len(plan)):
            counts[
                group, value, plan[b, 3] + ((words[i, plan[b, 0]] >> plan[b, 1]) & plan[b, 2])
            ] += weight


def _by_set_bits(rows: Grouped, offsets: np.ndarray, widths: np.ndarray) -> list[Array]:
    """Count the codes that are not 0, and give code 0 what is left of each group."""
    length, ends = rows.words.shape[1] * WORD_BITS, np.cumsum(1 << widths)
    starts, owners = ends - (1 << widths), np.repeat(np.arange(len(widths)), widths)
    bits = np.arange(len(owners)) + (offsets - np.cumsum(widths) + widths)[owners]
    plan, wanted = np.zeros((length, 3), np.uint64), np.zeros(length, bool)
    plan[bits] = np.column_stack([offsets % WORD_BITS, (1 << widths) - 1, starts])[owners]
    wanted[bits] = True
    masks = np.packbits(wanted, bitorder="little").view(np.uint64)
    counts = _counted(_count_set_bits, rows, int(ends[-1]) + 1, masks, plan)
    counts[:, :, starts] = counts[:, :, -1:] - np.add.reduceat(counts[:, :, :-1], starts, axis=2)
    return [counts[:, :, start:end] for start, end in zip(starts, ends, strict=True)]


@kernel
def _count_set_bits(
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
