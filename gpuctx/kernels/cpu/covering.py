"""Sets of rows as bitsets, and the rows that several sets share."""

import itertools

import numpy as np

from gpuctx.kernels.cpu.compiler import kernel, popcount, read_only
from gpuctx.runtime.backend import Array
from gpuctx.runtime.threads import cpu_threads, ordered_map

TILE_WORDS = 128  # so that the same tile of some hundred bitsets stays in cache
WORDS_WORTH_A_THREAD = 2**20


def bitsets(words: Array, spans: np.ndarray, tests: np.ndarray) -> Array:
    lines = np.empty((len(tests), len(spans)), np.uint64)
    _test(read_only(words.T), read_only(spans.astype(np.uint64)), read_only(tests), lines)
    return lines


@kernel
def _test(columns: Array, spans: Array, tests: Array, lines: Array) -> None:
    for top in range(0, len(spans), 32):
        for t in range(len(tests)):
            column, mask, pattern = columns[tests[t, 0]], tests[t, 1], tests[t, 2]
            for w in range(top, min(top + 32, len(spans))):
                bits, first = np.uint64(0), spans[w, 0]
                for j in range(spans[w, 1]):
                    row = np.uint64(j)
                    bits |= np.uint64((column[first + row] & mask) == pattern) << row
                lines[t, w] = bits


def cover(lines: Array, segments: np.ndarray, members: Array, starts: Array) -> Array:
    lists = len(starts) - 1
    counts = np.zeros((int(segments[:, 2].max()) + 1, lists), np.int64)
    fixed = read_only(lines.reshape(-1)), lines.shape[1], read_only(segments), read_only(members)
    starts, longest = read_only(starts), int(np.diff(starts).max())

    def count(span: tuple[int, int]) -> None:
        own = starts[span[0] : span[1] + 1]
        stack = np.full(longest * TILE_WORDS, ~np.uint64(0))
        _count(*fixed, own, *_shared_heads(fixed[-1], own), stack, span[0], counts)

    threads = max(1, min(cpu_threads(), lists * lines.shape[1] // WORDS_WORTH_A_THREAD))
    pieces = 4 * threads if threads > 1 else 1  # the lists differ in cost
    edges = sorted({lists * piece // pieces for piece in range(pieces + 1)})
    list(ordered_map(count, itertools.pairwise(edges), threads))
    return counts.T


@kernel
def _shared_heads(members: Array, starts: Array) -> tuple[Array, Array]:
    """Return how many members each list starts with that the one before did, last ones aside.

    Return also, for each list, the next that shares fewer.
    """
    lists = starts.size - 1
    shared, fewer = np.zeros(lists, np.int64), np.empty(lists, np.int64)
    for i in range(1, lists):
        most, k = min(starts[i] - starts[i - 1], starts[i + 1] - starts[i]) - 1, 0
        while k < most and members[starts[i - 1] + k] == members[starts[i] + k]:
            k += 1
        shared[i] = k
    for i in range(lists - 1, -1, -1):
        later = i + 1
        while later < lists and shared[later] >= shared[i]:
            later = fewer[later]
        fewer[i] = later
    return shared, fewer


@kernel
def _count(
    lines: Array, width: int, segments: Array, members: Array, starts: Array,
    shared: Array, fewer: Array, stack: Array, offset: int, counts: Array,
) -> None:  # fmt: skip
    """Level d of the stack holds one tile of what a list's first d members have in common.

    Lists that start alike reuse it, and are all passed over if it is empty.
    """
    lists, step = shared.size, np.uint64(TILE_WORDS)
    for s in range(len(segments)):
        for left in range(segments[s, 0], segments[s, 1], TILE_WORDS):
            size, i = np.uint64(min(TILE_WORDS, segments[s, 1] - left)), 0
            while i < lists:
                first, depth, left_over = starts[i], shared[i], np.uint64(1)
                while left_over and first + depth + 1 < starts[i + 1]:
                    line = np.uint64(members[first + depth] * width + left)
                    level, left_over = np.uint64(depth) * step, np.uint64(0)
                    for k in range(size):
                        word = stack[level + np.uint64(k)] & lines[line + np.uint64(k)]
                        stack[level + step + np.uint64(k)] = word
                        left_over |= word
                    depth += 1
                i += 1
                if not left_over:
                    while i < lists and shared[i] >= depth:
                        i = fewer[i]
                    continue
                line = np.uint64(members[first + depth] * width + left)
                level, total = np.uint64(depth) * step, 0
                for k in range(size):
                    total += popcount(stack[level + np.uint64(k)] & lines[line + np.uint64(k)])
                counts[segments[s, 2], offset + i - 1] += total << segments[s, 3]
