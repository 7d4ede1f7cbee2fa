"""Sets of rows as bitsets, and the rows that several sets share."""

import cupy as cp
import numpy as np
from cupyx import jit

from gpuctx.kernels.cuda.launch import RESIDENT_THREADS, flat, launch, rawkernel, thread_index
from gpuctx.kernels.cuda.rowsets import popcount
from gpuctx.runtime.backend import Array

WARP = 32


def bitsets(words: Array, spans: np.ndarray, tests: np.ndarray) -> Array:
    lines = cp.empty((len(tests), len(spans)), cp.uint64)
    tables = map(flat, (words, spans, tests))
    launch(_test, lines.size, *tables, words.shape[1], *lines.shape, lines.reshape(-1))
    return lines


@rawkernel
def _test(
    words: Array, spans: Array, tests: Array, row_words: int, sets: int, width: int, lines: Array
) -> None:
    """Neighbouring threads put different tests to the same rows, so they share each load."""
    t = thread_index()
    if t < sets * width:
        w = t // sets
        test = t - w * sets
        cell = spans[2 * w] * row_words + cp.int64(tests[3 * test])
        mask = tests[3 * test + 1]
        pattern = tests[3 * test + 2]
        bits = cp.uint64(0)
        for j in range(spans[2 * w + 1]):
            if (words[cell + j * row_words] & mask) == pattern:
                bits |= cp.uint64(1) << cp.uint64(j)
        lines[test * width + w] = bits


def cover(lines: Array, segments: np.ndarray, members: Array, starts: Array) -> Array:
    lists, width = len(starts) - 1, lines.shape[1]
    counts = cp.zeros((int(segments[:, 2].max()) + 1) * lists, cp.uint64)
    lanes = WARP * max(1, min(width, RESIDENT_THREADS // lists) // WARP)
    tables = map(flat, (lines, segments, members, starts))
    launch(_count, lists * lanes, *tables, width, len(segments), lists, lanes, counts)
    return counts.view(cp.int64).reshape(-1, lists).T


@rawkernel
def _count(
    lines: Array, segments: Array, members: Array, starts: Array,
    width: int, parts: int, lists: int, lanes: int, counts: Array,
) -> None:  # fmt: skip
    """A warp takes one list over neighbouring words, each until nothing is left of it."""
    t = thread_index()
    if t < lists * lanes:
        i = t // lanes
        first = starts[i]
        stop = starts[i + 1]
        head = cp.int64(members[first]) * width
        for s in range(parts):
            total = cp.uint64(0)
            for w in range(segments[4 * s] + t - i * lanes, segments[4 * s + 1], lanes):
                word = lines[head + w]
                at = first + 1
                while word != 0 and at < stop:
                    word &= lines[cp.int64(members[at]) * width + w]
                    at += 1
                if word != 0:
                    total += popcount(word)
            if total != 0:
                weighed = total << cp.uint64(segments[4 * s + 3])
                jit.atomic_add(counts, segments[4 * s + 2] * lists + i, weighed)
