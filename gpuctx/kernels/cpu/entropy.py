"""Scoring many candidate attributes in one pass over grouped rows."""

import functools

import numpy as np

from gpuctx.kernels.cpu.compiler import inlined, kernel, read_only
from gpuctx.kernels.cpu.fields import CACHED_CELLS, tally_fields
from gpuctx.kernels.interface import WORD_BITS, Grouped
from gpuctx.kernels.portable import entropy
from gpuctx.runtime.backend import Array
from gpuctx.runtime.threads import cpu_threads, ordered_map

HISTOGRAM_CELLS = 2**14  # of one batch of fields, so that they stay in cache
CELLS_WORTH_A_THREAD = 2**19


@functools.cache
def _small_terms() -> Array:
    counts = np.arange(4096.0)
    return read_only(counts * np.log(counts.clip(1)))


def entropies(rows: Grouped, offsets: np.ndarray, widths: np.ndarray) -> np.ndarray:
    length, size = len(rows.words), 1 if rows.values is None else rows.size
    cells = rows.groups * int((size << widths).sum())
    if 0 < cells <= min(CACHED_CELLS, length) and rows.values is not None:  # no need to sort
        return np.array([entropy(c.T).sum() for c in tally_fields(rows, offsets, widths)])
    values = np.zeros(length, np.int32) if rows.values is None else rows.values
    columns = [read_only(column) for column in (rows.words, values, rows.weights)]
    edges = np.array([0, length])
    if rows.groups > 1:
        ordered = [np.empty_like(column) for column in columns]
        edges = np.zeros(rows.groups + 2, int)
        _sort(read_only(rows.labels), *columns, *ordered, edges)
        columns = list(map(read_only, ordered))

    def score(fields: np.ndarray) -> Array:
        cells = size << widths[fields]
        word_of, shifts = np.divmod(offsets[fields], WORD_BITS)
        plan = [word_of, shifts, (1 << widths[fields]) - 1, np.cumsum(cells) - cells]
        histogram, found = np.zeros(cells.sum(), np.int64), np.zeros(len(fields))
        tables = np.column_stack(plan).astype(np.uint64), _small_terms(), histogram
        _score(*columns, edges, size, rows.values is not None, *tables, found)
        return found

    threads = max(1, min(cpu_threads(), length * len(offsets) // CELLS_WORTH_A_THREAD))
    count = max(threads, int((size << widths).sum()) // HISTOGRAM_CELLS)
    batches = np.array_split(np.arange(len(offsets)), max(1, min(count, len(offsets))))
    found = np.concatenate(list(ordered_map(score, batches, threads)))
    if rows.values is None:
        found -= rows.weights @ np.log(rows.weights)
    return np.asarray(found)


@kernel
def _sort(
    labels: Array, words: Array, values: Array, weights: Array,
    sorted_words: Array, sorted_values: Array, sorted_weights: Array, edges: Array,
) -> None:  # fmt: skip
    """Sort by counting. Group g ends up between edges g and g + 1."""
    for label in labels:
        edges[np.uint64(label + 2)] += 1
    for group in range(1, edges.size):
        edges[group] += edges[group - 1]
    for i in range(labels.size):
        target = np.uint64(edges[np.uint64(labels[i] + 1)])
        edges[np.uint64(labels[i] + 1)] += 1
        sorted_values[target], sorted_weights[target] = values[i], weights[i]
        for k in range(words.shape[1]):
            sorted_words[target, k] = words[i, k]


@inlined
def _term(count: int, small: Array) -> float:
    return float(small[np.uint64(count)] if count < small.size else count * np.log(count))


@kernel
def _score(
    words: Array, values: Array, weights: Array, edges: Array, size: int, by_value: bool,
    plan: Array, small: Array, histogram: Array, found: Array,
) -> None:  # fmt: skip
    """Add Σ n ln n over each field's cells, less the same over their counts by value."""
    stride = np.uint64(size)
    for group in range(edges.size - 1):
        start, stop = np.uint64(edges[group]), np.uint64(edges[group + 1])
        for i in range(start, stop):
            value, weight = np.uint64(values[i]), weights[i]
            for f in range(len(plan)):
                code = (words[i, plan[f, 0]] >> plan[f, 1]) & plan[f, 2]
                histogram[plan[f, 3] + code * stride + value] += weight
        for f in range(len(plan)):
            # Visit every cell or, in a small group, only the cells of its rows; and clear them.
            by_row, left = stop - start <= plan[f, 2], 0.0
            for k in range(stop - start if by_row else plan[f, 2] + np.uint64(1)):
                code = np.uint64(k)
                if by_row:
                    code = (words[start + code, plan[f, 0]] >> plan[f, 1]) & plan[f, 2]
                total, parts, first = 0, 0.0, plan[f, 3] + code * stride
                for cell in range(first, first + stride):
                    total += histogram[cell]
                    parts += _term(histogram[cell], small)
                    histogram[cell] = 0
                left += _term(total, small) - parts * by_value
            found[f] += left
