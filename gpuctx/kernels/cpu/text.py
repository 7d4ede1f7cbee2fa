"""Finding the cells in lines of text, and numbering the distinct ones."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from gpuctx.kernels.cpu.compiler import (
    bytes_equal,
    eight_bytes,
    inlined,
    kernel,
    popcount,
    read_only,
)
from gpuctx.runtime.backend import Array

FEED, RETURN, QUOTE = b'\n\r"'
FIRST_ROOM = 512  # for distinct cells, so that their table stays in the nearest cache
MIXER = 0x9E3779B97F4A7C15


Encoded: TypeAlias = tuple[Array, Array, Array]
"""Each cell's number, in a byte if that will do, and the distinct cells' offsets and bytes."""


def encode_text(data: Array, starts: Array, stops: Array) -> Encoded:
    padded = data if data.size >= 8 else np.pad(data, (0, 8))
    return _encoded(*_encode(read_only(padded), read_only(starts), read_only(stops), 0, True))


def encode_lines(
    data: Array, separator: int, width: int, columns: Array, repeat: Array
) -> list[Encoded] | None:
    """Encode some columns of CSV. Those that do not `repeat` come as all their cells, unnumbered.

    Return None for under 64 bytes, or unless each line is `width` cells and quotes only ever
    enclose a whole cell.
    """
    # Arrow's pool keeps memory for next time, where NumPy would have the system clear new pages.
    data, ends = read_only(data), np.frombuffer(pa.allocate_buffer(4 * data.size + 260), np.int32)
    if data.size < 64 or not (count := _split_lines(data, separator, width, ends)):
        return None
    return [_encoded(*own) for own in _encode_columns(data, ends[:count], width, columns, repeat)]


def _encoded(few: Array, many: Array, offsets: Array, text: Array) -> Encoded:
    return many if many.size else few, offsets, text


@kernel
def _split_lines(data: Array, separator: int, width: int, ends: Array) -> int:
    """Fill `ends` with −1 and then the byte after each cell, and return how many, or else 0.

    Each word has a bit for each of 64 bytes. One named `last` is from the 64 before.
    """
    one, top = np.uint64(1), np.uint64(63)
    ends[0], count, lines, last_edge = -1, 1, 0, one
    wrong = last_inside = last_closing = last_return = np.uint64(0)
    for start in range(0, data.size, 64):
        at = min(start, data.size - 64)  # the last 64 overlap those before
        seen = np.uint64(start - at)
        feeds, returns = bytes_equal(data, at, FEED) >> seen, bytes_equal(data, at, RETURN) >> seen
        quotes = bytes_equal(data, at, QUOTE) >> seen
        marks = bytes_equal(data, at, separator) >> seen | feeds
        inside = quotes ^ last_inside  # from an opening quote up to its closing one
        for shift in 1, 2, 4, 8, 16, 32:
            inside ^= inside << np.uint64(shift)
        marks &= ~inside
        edges, closing = marks | quotes, quotes & ~inside
        wrong |= (feeds & inside) | (quotes & inside & ~(edges << one | last_edge))
        wrong |= (closing << one | last_closing) & ~(edges | returns)
        wrong |= (returns << one | last_return) & ~feeds
        last_inside, last_edge = inside >> top, edges >> top
        last_closing, last_return = closing >> top, returns >> top
        found = popcount(marks)
        for first in range(count, count + found, 8):  # a loop of known length does not mispredict
            for k in range(8):
                ends[np.uint64(first + k)] = start + popcount(~marks & (marks - one))
                marks &= marks - one
        count, lines = count + found, lines + popcount(feeds)
    if wrong or count - 1 != lines * width or ends[count - 1] != data.size - 1:
        return 0
    for line in range(1, lines + 1):
        if data[ends[line * width]] != FEED:
            return 0
    return count


@kernel
def _encode_columns(
    data: Array, ends: Array, width: int, columns: Array, repeat: Array
) -> list[Any]:
    """One call does them all, since threads queue for the GIL after each."""
    return [
        _encode(data, ends[at:-1:width], ends[at + 1 :: width], 1, repeat[k])
        for k, at in enumerate(columns)
    ]


@kernel
def _encode(data: Array, starts: Array, stops: Array, gap: int, repeats: bool) -> tuple[Array, ...]:
    """With a `gap` of 1, a cell starts after the byte given, and is written as in CSV.

    Few distinct cells are sorted, so that blocks with the same ones give them the same numbers.
    """
    few, codes = np.empty(0, np.uint8), np.empty(starts.size if repeats else 0, np.int32)
    count, room = -1 if repeats else starts.size, FIRST_ROOM
    firsts = np.arange(max(count, 0))
    while count < 0:
        firsts, room = np.empty(room, np.int64), 16 * room
        count = _number_cells(data, starts, stops, gap, firsts, codes)
    firsts = firsts[:count]
    if repeats and count <= 256:
        words, ranks = np.empty(count, np.uint64), np.zeros(count, np.uint8)
        for code in range(count):
            words[code] = _word(data, starts[firsts[code]] + gap, np.int64(stops[firsts[code]]))
        in_order, few = np.empty_like(firsts), np.empty(codes.size, np.uint8)
        for code in range(count):
            for other in range(count):
                ranks[code] += (words[other], other) < (words[code], code)
            in_order[ranks[code]] = firsts[code]
        for i in range(codes.size):
            few[i] = ranks[np.uint64(codes[i])]
        firsts, codes = in_order, np.empty(0, np.int32)
    offsets, text = _gather_cells(data, starts, stops, gap, firsts)
    return few, codes, offsets, text


@inlined
def _word(data: Array, start: int, stop: int) -> Array:
    """Return up to eight bytes, with no branch. Shifts go in halves: one by 64 is undefined."""
    at = min(start, data.size - 8)
    skipped, kept = np.uint64(4 * (start - at)), np.uint64(4 * min(stop - start, 8))
    return eight_bytes(data, at) >> skipped >> skipped & ~(~np.uint64(0) << kept << kept)


@kernel
def _number_cells(
    data: Array, starts: Array, stops: Array, gap: int, firsts: Array, codes: Array
) -> int:
    """Return how many cells are distinct, or −1 if `firsts` has no room for them.

    A short cell's key is its bytes and then a 1. A longer one's is a hash, with the top bit set.
    """
    keys, numbers = np.zeros(4 * firsts.size, np.uint64), np.empty(4 * firsts.size, np.int32)
    one, mixer, mask = np.uint64(1), np.uint64(MIXER), np.uint64(keys.size - 1)
    shift, size = np.uint64(64 - popcount(mask)), np.uint64(starts.size)
    count, i = 0, np.uint64(0)
    while True:
        while i < size:  # nearly all the time goes here, on short cells that are known
            start = starts[i] + gap
            if stops[i] - start >= 8 or start + 8 > data.size:
                break
            end = one << np.uint64(8 * (stops[i] - start))
            short = eight_bytes(data, start) & (end - one) | end
            if keys[short * mixer >> shift] != short:
                break
            codes[i] = numbers[short * mixer >> shift]
            i += one
        if i == size:
            return count
        start, stop = starts[i] + gap, np.int64(stops[i])
        key, length = _word(data, start, stop), stop - start
        if length < 8:
            key |= one << np.uint64(8 * length)
        else:
            for at in range(start + 8, stop, 8):
                key = (key * mixer) ^ (key * mixer >> np.uint64(32)) ^ _word(data, at, stop)
            key = key * mixer >> one | one << np.uint64(63)
        slot = np.uint64(key * mixer >> shift)
        while keys[slot]:
            is_equal = keys[slot] == key
            if is_equal and length >= 8:
                row = np.uint64(firsts[np.uint64(numbers[slot])])
                other, other_stop = starts[row] + gap, np.int64(stops[row])
                is_equal = other_stop - other == length
                for at in range(0, length if is_equal else 0, 8):
                    is_equal &= _word(data, start + at, stop) == _word(data, other + at, other_stop)
            if is_equal:
                break
            slot = (slot + one) & mask
        else:
            if count == firsts.size:
                return -1
            keys[slot], numbers[slot], firsts[count] = key, count, i
            count += 1
        codes[i] = numbers[slot]
        i += one


@kernel
def _gather_cells(
    data: Array, starts: Array, stops: Array, gap: int, rows: Array
) -> tuple[Array, Array]:
    offsets, size = np.zeros(rows.size + 1, np.int64), 0
    for row in rows:
        size += stops[row] - starts[row]
    text, end = np.empty(size, np.uint8), 0
    for k, row in enumerate(rows):
        start, stop = starts[row] + gap, np.int64(stops[row])
        stop -= gap and stop > start and data[np.uint64(stop - 1)] == RETURN
        if gap and data[np.uint64(start)] == QUOTE:
            start, stop = start + 1, stop - 1
            while start < stop:
                text[np.uint64(end)] = byte = data[np.uint64(start)]
                start, end = start + 1 + (byte == QUOTE), end + 1  # a quote is written twice
        for at in range(stop - start):
            text[np.uint64(end + at)] = data[np.uint64(start + at)]
        offsets[k + 1] = end = end + max(stop - start, 0)
    return offsets, text
