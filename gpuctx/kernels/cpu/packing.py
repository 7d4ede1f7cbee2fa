"""Packing columns' codes into words."""

import collections
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from gpuctx.kernels.cpu.compiler import bytes_equal, eight_fields, inlined, kernel, read_only
from gpuctx.kernels.cpu.numbers import binning_step, raw_step
from gpuctx.kernels.interface import WORD_BITS, Fields, flatten
from gpuctx.runtime.backend import Array, Place

STRIP_ROWS = 2048  # of one column at a time, so that the words being built stay in cache
CACHED_WORDS = 2**16
FEWEST_CALL_ROWS = 2**14

Flags: TypeAlias = tuple[Array, int, Array]
"""Bytes, the step from row to row, and each run's first column, length, word and shift."""


def pack(fields: Sequence[Fields], shape: tuple[int, int], place: Place) -> Array:
    words = np.zeros(shape, np.uint64)
    steps, height = _steps(fields), _strip_height(words.shape[1])
    for top, step in itertools.product(range(0, len(words), height), steps):
        step(top, words[top : top + height])
    return words


def strips(
    fields: Sequence[Fields], shape: tuple[int, int], words: Array | None = None
) -> Iterator[Array]:
    """Yield the packed rows in strips that each overwrite the one before.

    They are written to `words` or, by default, to an array that stays in cache.
    """
    (rows, width), steps = shape, _steps(fields)
    if words is None:
        words = np.empty((min(rows, _strip_height(width)), width), np.uint64)
    for top in range(0, rows, len(words)):
        strip = words[: rows - top]
        strip.fill(0)
        for step in steps:
            step(top, strip)
        yield strip


def _strip_height(width: int) -> int:
    return max(CACHED_WORDS // width, FEWEST_CALL_ROWS)


def _steps(fields: Sequence[Fields]) -> list[Callable[[int, Array], None]]:
    """Return kernels that each add some fields to a strip of words, given its top row."""
    steps: list[Callable[[int, Array], None]] = []
    lone: dict[tuple[np.dtype, int], list[Fields]] = collections.defaultdict(list)
    for part in fields:
        if not part.by_subtraction:
            steps.append(raw_step(part) if part.raw else binning_step(part))
        elif part.matrix.shape[1] == 1 and part.matrix.flags.c_contiguous and len(fields) > 2:
            lone[part.matrix.dtype, int(part.offsets[0]) // WORD_BITS].append(part)
        elif flags := flags_of(part):
            steps.append(partial(pack_flags, *flags))
        else:
            flat, row_step, column_step = flatten(part.matrix, np)
            if len(part.columns) > 1 and row_step >= column_step:
                fill, tables = _pack_rows, _windows(part, column_step)
            else:
                fill, tables = _pack_columns, part.plan(column_step)
            steps.append(partial(fill, read_only(flat), row_step, *tables))
    for (_, word), parts in lone.items():  # a dataframe's columns, which would each take a pass
        for start in range(0, len(parts), 4):
            four = (parts[start : start + 4] * 4)[:4]  # to pack a column twice does no harm
            cells = [read_only(flatten(part.matrix, np)[0]) for part in four]
            plan = [(p.bases[0], (1 << p.widths[0]) - 1, p.offsets[0] % WORD_BITS) for p in four]
            steps.append(partial(_pack_four, *cells, np.array(plan), word))
    return steps


def flags_of(part: Fields) -> Flags | None:
    """Return the fields as flags, if they are bytes that stand side by side in each row."""
    between_rows, between_columns = part.matrix.strides
    if not (len(part.columns) > 1 and between_rows >= between_columns == 1 and part.are_flags):
        return None
    flat, row_step, _ = flatten(part.matrix, np)
    word_of, shifts = np.divmod(part.offsets, WORD_BITS)
    breaks = (np.diff(part.columns) != 1) | (np.diff(part.offsets) != 1) | (shifts[1:] == 0)
    starts = np.flatnonzero(np.concatenate([[True], breaks]))
    lengths = np.diff(starts, append=len(shifts))
    runs = np.column_stack([part.columns[starts], lengths, word_of[starts], shifts[starts]])
    return read_only(flat.view(np.uint8)), row_step, runs


@kernel
def pack_flags(flat: Array, row_step: int, runs: Array, top: int, words: Array) -> None:
    """Pack the rows from `top` on: each run of up to 64 bytes with one vector comparison."""
    first, ones = 0, ~np.uint64(0)
    if len(runs) == 1 and words.shape[1] == 1:  # spelled out, since the loops would cost more
        start, out = top * row_step + runs[0, 0], words.reshape(-1)
        mask, shift = ones >> np.uint64(WORD_BITS - runs[0, 1]), np.uint64(runs[0, 3])
        first = max(0, min(len(words), (flat.size - WORD_BITS - start) // row_step + 1))
        for i in range(first):
            out[i] |= (~bytes_equal(flat, start + i * row_step, 0) & mask) << shift
    for i in range(first, len(words)):
        for run in range(len(runs)):
            start, length = (top + i) * row_step + runs[run, 0], runs[run, 1]
            if start + WORD_BITS <= flat.size:
                bits = ~bytes_equal(flat, start, 0) & (ones >> np.uint64(WORD_BITS - length))
            else:
                bits = np.uint64(0)
                for k in range(length):
                    bits |= np.uint64(flat[start + k] != 0) << np.uint64(k)
            words[np.uint64(i), np.uint64(runs[run, 2])] |= bits << np.uint64(runs[run, 3])


@inlined
def _field(value: Array, base: Array, limit: Array, shift: Array) -> Array:
    # The limit turns any non-zero byte of a bool into 1.
    code: Array = min(np.int64(value) - base, limit) if value == value else 0
    return np.uint64(code) << np.uint64(shift)


@kernel
def _pack_four(
    a: Array, b: Array, c: Array, d: Array, plan: Array, word: int, top: int, rows: Array
) -> None:
    words, step = rows.reshape(-1)[word:], rows.shape[1]
    a, b, c, d = a[top:], b[top:], c[top:], d[top:]
    (a0, a1, a2), (b0, b1, b2), (c0, c1, c2), (d0, d1, d2) = plan[0], plan[1], plan[2], plan[3]
    for i in range(len(rows)):
        bits = _field(a[i], a0, a1, a2) | _field(b[i], b0, b1, b2)
        bits |= _field(c[i], c0, c1, c2) | _field(d[i], d0, d1, d2)
        if step == 1:  # spelled out so that it is vectorised
            words[i] |= bits
        else:
            words[np.uint64(i * step)] |= bits


def _windows(part: Fields, column_step: int) -> tuple[Array, Array]:
    """Return windows of eight cells that hold the fields: their starts and words, and plans."""
    fields, _ = part.plan(column_step)
    eighths, lanes = np.divmod(fields[:, 0], 8)
    word_of = part.offsets // WORD_BITS
    is_first = (np.diff(eighths, prepend=-1) != 0) | (np.diff(word_of, prepend=-1) != 0)
    is_first[1:] |= np.diff(lanes) <= 0
    plan = np.zeros((is_first.sum(), 3, 8), np.int64)
    plan[is_first.cumsum() - 1, :, lanes] = fields[:, 1:]
    return np.column_stack([8 * eighths, word_of])[is_first], plan.reshape(-1)


@kernel
def _pack_rows(
    flat: Array, row_step: int, windows: Array, plan: Array, top: int, words: Array
) -> None:
    last = np.zeros(8, flat.dtype)  # for a window that the array's end cuts short
    for i in range(len(words)):
        for at in range(len(windows)):
            start = (top + i) * row_step + windows[at, 0]
            if start + 8 <= flat.size:
                bits = eight_fields(flat, start, plan, 24 * at)
            else:
                for k in range(flat.size - start):
                    last[k] = flat[start + k]
                bits = eight_fields(last, 0, plan, 24 * at)
            words[i, np.uint64(windows[at, 1])] |= bits


@kernel
def _pack_columns(
    flat: Array, row_step: int, plan: Array, spans: Array, top: int, words: Array
) -> None:
    strip = np.empty(STRIP_ROWS, np.uint64)
    for start in range(0, words.shape[0], STRIP_ROWS):
        rows = words[start : start + STRIP_ROWS]
        for span in range(spans.shape[0]):
            word = np.uint64(spans[span, 0])
            for i in range(len(rows)):
                strip[i] = rows[i, word]
            for f in range(spans[span, 1], spans[span, 2]):
                column = flat[(top + start) * row_step + plan[f, 0] :]
                base, limit, shift = plan[f, 1], plan[f, 2], plan[f, 3]
                if row_step == 1:  # spelled out so that it is vectorised
                    for i in range(len(rows)):
                        strip[i] |= _field(column[i], base, limit, shift)
                else:
                    for i in range(len(rows)):
                        strip[i] |= _field(column[np.uint64(i * row_step)], base, limit, shift)
            for i in range(len(rows)):
                rows[i, word] = strip[i]
