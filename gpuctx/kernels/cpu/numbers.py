"""Packing numbers that have many values: by the bins that they fall in, or as their own bits."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpuctx.kernels.bins import Bins
from gpuctx.kernels.cpu.compiler import count_below, inlined, kernel, read_only
from gpuctx.kernels.interface import WORD_BITS, Fields, flatten
from gpuctx.runtime.backend import Array

BRANCHES = 16  # of each node in a tree of edges: as many as one vector comparison takes
STRIP_ROWS = 256  # are read a column at a time, so they must stay in the nearest cache


def binning_step(part: Fields) -> Callable[[int, Array], None]:
    """Return a kernel that adds the fields to a strip of words, given its top row."""
    assert part.bins is not None
    flat, row_step, column_step = flatten(part.matrix, np)
    places = np.divmod(part.offsets, WORD_BITS)
    plan = np.column_stack([part.columns * column_step, *places, part.bases, part.bins.gaps])
    return partial(_pack_bins, read_only(flat), row_step, plan, *_trees(part.bins))


def _trees(bins: Bins) -> tuple[Array, tuple[int, ...]]:
    """Return each column's search tree, level by level, and where each level starts.

    A level holds the last edge of each subtree below it.
    """
    sizes = [BRANCHES]
    while sizes[-1] <= bins.edges.shape[1]:
        sizes.append(BRANCHES * sizes[-1])
    edges = bins.padded(sizes[-1])
    levels = [edges[:, sizes[-1] // size - 1 :: sizes[-1] // size] for size in sizes]
    return read_only(np.hstack(levels)), tuple(np.cumsum([0, *sizes[:-1]]).tolist())


@inlined
def _edges_below(tree: Array, starts: tuple[int, ...], value: Array) -> int:
    node = 0
    for start in starts:  # the compiler knows a tuple's length, and unrolls this
        node = BRANCHES * node + count_below(tree, start + BRANCHES * node, value)
    return node


@kernel
def _pack_bins(
    flat: Array, row_step: int, plan: Array, trees: Array, starts: tuple[int, ...],
    top: int, words: Array,
) -> None:  # fmt: skip
    (rows, width), packed = words.shape, words.reshape(-1)
    for first in range(0, rows, STRIP_ROWS):
        for f in range(len(plan)):
            tree, shift, base, gap = trees[f], np.uint64(plan[f, 2]), plan[f, 3], plan[f, 4]
            cell, word = (top + first) * row_step + plan[f, 0], first * width + plan[f, 1]
            for i in range(min(STRIP_ROWS, rows - first)):
                value = flat[np.uint64(cell + i * row_step)]
                code = _edges_below(tree, starts, value) - base
                packed[np.uint64(word + i * width)] |= (
                    np.uint64(code if value == value else gap) << shift
                )


def raw_step(part: Fields) -> Callable[[int, Array], None]:
    """Return a kernel that adds the fields to a strip of words, given its top row."""
    flat, row_step, column_step = flatten(part.matrix, np)
    plan = np.column_stack([part.columns * column_step, *np.divmod(part.offsets, WORD_BITS)])
    bits = read_only(flat).view(f"u{flat.itemsize}")
    return partial(_pack_raw, read_only(flat), bits, np.iinfo(bits.dtype).max, row_step, plan)


@kernel
def _pack_raw(
    flat: Array, bits: Array, every_bit: int, row_step: int, plan: Array, top: int, words: Array
) -> None:
    (rows, width), packed = words.shape, words.reshape(-1)
    for first in range(0, rows, STRIP_ROWS):
        for f in range(len(plan)):
            cell, word = (top + first) * row_step + plan[f, 0], first * width + plan[f, 1]
            shift = np.uint64(plan[f, 2])
            for i in range(min(STRIP_ROWS, rows - first)):
                at = np.uint64(cell + i * row_step)
                value, code = flat[at], np.uint64(bits[at])
                code = code * np.uint64(value != 0) | np.uint64(every_bit) * np.uint64(
                    value != value
                )
                packed[np.uint64(word + i * width)] |= code << shift
