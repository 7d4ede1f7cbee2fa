"""Counting by group."""

import numpy as np

from gpuctx.kernels.cpu.compiler import kernel, read_only
from gpuctx.runtime.backend import Array


def tally(
    labels: Array, classes: int, values: Array | None, size: int, weights: Array | None
) -> Array:
    counts = np.zeros((size, classes), np.int64)
    if values is not None and values.dtype == bool:
        values = values.view(np.uint8)
    inputs = (None if array is None else read_only(array) for array in (labels, values, weights))
    _tally(*inputs, counts)
    return counts.T


@kernel
def _tally(labels: Array, values: Array, weights: Array, counts: Array) -> None:
    last = np.uint64(len(counts) - 1)  # a true bool may be any byte but 0
    for i in range(labels.size):
        value = np.uint64(0) if values is None else min(np.uint64(values[i]), last)
        counts[value, np.uint64(labels[i])] += 1 if weights is None else weights[i]


def sum_rows(labels: Array, classes: int, counts: Array) -> Array:
    sums = np.zeros((counts.shape[1], classes), np.int64)
    _sum_rows(read_only(labels), read_only(counts.T), sums)
    return sums.T


@kernel
def _sum_rows(labels: Array, columns: Array, sums: Array) -> None:
    for j in range(len(columns)):
        for i in range(labels.size):
            sums[j, np.uint64(labels[i])] += columns[j, i]
