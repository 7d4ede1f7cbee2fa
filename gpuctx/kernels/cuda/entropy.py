"""Scoring many candidate attributes in one pass over grouped rows."""

import cupy as cp
import numpy as np
from cupyx import jit

from gpuctx.backend import Array, to_host
from gpuctx.kernels import portable
from gpuctx.kernels.cuda.counting import copies_for
from gpuctx.kernels.cuda.launch import column_lanes, launch, rawkernel, thread_index
from gpuctx.kernels.interface import Grouped

BATCH_CELLS = 2**22  # of one batch of fields, so that they stay in the L2 cache
CELLS_FOR_EACH_ROW = 16  # a field that needs more is sorted instead


def entropies(rows: Grouped, offsets: np.ndarray, widths: np.ndarray) -> np.ndarray:
    found, size = np.zeros(len(offsets)), 1 if rows.values is None else rows.size
    for width in np.unique(widths).tolist():
        fields, cells = np.flatnonzero(widths == width), (rows.groups << width) * size
        if cells > max(BATCH_CELLS, CELLS_FOR_EACH_ROW * len(rows.words)):
            found[fields] = portable.entropies(rows, offsets[fields], widths[fields])
            continue
        batches = np.array_split(fields, min(len(fields), len(fields) * cells // BATCH_CELLS + 1))
        scores = [_score(rows, cp.asarray(offsets[batch]), width, size) for batch in batches]
        found[fields] = to_host(cp.concatenate(scores))
        if rows.values is None:
            found[fields] -= float((rows.weights * cp.log(rows.weights)).sum())
    return found


def tally_fields(rows: Grouped, offsets: np.ndarray, widths: np.ndarray) -> list[np.ndarray]:
    found: dict[int, np.ndarray] = {}
    for width in np.unique(widths).tolist():
        fields = np.flatnonzero(widths == width)
        counts = to_host(_counts(rows, cp.asarray(offsets[fields]), width, rows.size))
        found.update(
            zip(fields, counts.view(np.int64).reshape(len(fields), -1, rows.size), strict=True)
        )
    return [found[field] for field in range(len(widths))]


def _counts(rows: Grouped, offsets: Array, width: int, size: int) -> Array:
    """Return the counts by field, group, code and value, of fields that have one width."""
    (length, words), fields, cells = rows.words.shape, len(offsets), rows.groups << width
    copies, by_value = copies_for(length, fields * cells * size), int(rows.values is not None)
    counts = cp.zeros(copies * fields * cells * size, cp.uint64)
    columns = rows.words, rows.labels, rows.values if by_value else rows.labels, rows.weights
    inputs = [cp.ascontiguousarray(column).reshape(-1) for column in columns]
    sizes = length, words, by_value, size, fields, width, cells, copies - 1
    launch(_count, length, *inputs, offsets, *sizes, counts)
    return counts.reshape(copies, -1).sum(axis=0) if copies > 1 else counts


def _score(rows: Grouped, offsets: Array, width: int, size: int) -> Array:
    counts, by_value = _counts(rows, offsets, width, size), int(rows.values is not None)
    fields, cells = len(offsets), rows.groups << width
    lanes, _ = column_lanes(cells, fields, 0, 1)
    sums = cp.empty(fields * lanes)
    launch(_sum_terms, fields * lanes, counts, by_value, size, fields, cells, lanes, sums)
    return sums.reshape(fields, lanes).sum(axis=1)


@rawkernel
def _count(
    words: Array, labels: Array, values: Array, weights: Array, offsets: Array, rows: int,
    row_words: int, by_value: int, size: int, fields: int, width: int, cells: int,
    copy_mask: int, counts: Array,
) -> None:  # fmt: skip
    i = thread_index()
    if i < rows:
        value = cp.int64(values[i]) if by_value else cp.int64(0)
        first = (i & copy_mask) * fields * cells + (cp.int64(labels[i]) << width)
        weight = cp.uint64(weights[i])
        for f in range(fields):
            word = words[i * row_words + (offsets[f] >> 6)] >> cp.uint64(offsets[f] & 63)
            code = cp.int64(word & cp.uint64((cp.int64(1) << width) - 1))
            jit.atomic_add(counts, (first + f * cells + code) * size + value, weight)


@rawkernel
def _sum_terms(
    counts: Array, by_value: int, size: int, fields: int, cells: int, lanes: int, sums: Array
) -> None:
    """Sum n ln n over a share of one field's cells, less the same over their counts by value."""
    t = thread_index()
    if t < fields * lanes:
        left = cp.float64(0)
        for cell in range(t // lanes * cells + t % lanes, (t // lanes + 1) * cells, lanes):
            total = cp.float64(0)
            parts = cp.float64(0)
            for value in range(size):
                count = cp.float64(counts[cell * size + value])
                total += count
                if by_value and count > 1:
                    parts += count * cp.log(count)
            if total > 1:
                left += total * cp.log(total) - parts
        sums[t] = left
