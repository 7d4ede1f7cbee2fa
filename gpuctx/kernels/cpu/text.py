"""Finding the cells in lines of text, and numbering the distinct ones."""

from typing import TypeAlias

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
SMALL_TABLE = 2**11  # slots, which stay in the nearest cache
MIXER = 0x9E3779B97F4A7C15


Encoded: TypeAlias = tuple[Array, Array, Array]
"""Each cell's number, and the offsets and bytes of the cells that were numbered."""


def encode_text(data: Array, starts: Array, stops: Array) -> Encoded:
    codes, padded = _scratch(len(starts)), data if data.size >= 8 else np.pad(data, (0, 8))
    offsets, text = _encode(read_only(padded), read_only(starts), read_only(stops), 0, True, codes)
    return codes, offsets, text


def encode_lines(
    data: Array, separator: int, width: int, columns: Array, repeat: Array
) -> list[Encoded] | None:
    """Encode some columns of CSV. In those that do not `repeat`, each cell is numbered as new.

    Return None for under 64 bytes, or unless each line is `width` cells and quotes only ever
    enclose a whole cell.
    """
    data, ends = read_only(data), _scratch(data.size + 65)
    if data.size < 64 or not (count := _split_lines(data, separator, width, ends)):
        return None
    codes = _scratch((count - 1) // width * len(columns)).reshape(len(columns), -1)
    found = _encode_columns(data, ends[:count], width, columns, repeat, codes)
    return [(own, *cells) for own, cells in zip(codes, found, strict=True)]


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
    data: Array, ends: Array, width: int, columns: Array, repeat: Array, codes: Array
) -> list[tuple[Array, Array]]:
    """One call does them all, since threads queue for the GIL after each."""
    return [
        _encode(data, ends[at:-1:width], ends[at + 1 :: width], 1, repeat[k], codes[k])
        for k, at in enumerate(columns)
    ]


@kernel
def _encode(
    data: Array, starts: Array, stops: Array, gap: int, repeats: bool, codes: Array
) -> tuple[Array, Array]:
    """With a `gap` of 1, a cell starts after the byte given, and is written as in CSV."""
    if not repeats:
        return _gather_cells(data, starts, stops, gap, np.arange(starts.size))
    count, slots = -1, SMALL_TABLE
    while count < 0:
        firsts = np.empty(slots // 4, np.int64)
        count, slots = _number_cells(data, starts, stops, gap, firsts, codes), 16 * slots
    return _gather_cells(data, starts, stops, gap, firsts[:count])


def _scratch(size: int) -> Array:
    """Arrow's pool keeps memory for next time, where NumPy would have the system clear new pages."""
    return np.frombuffer(pa.allocate_buffer(4 * size), np.int32)


@inlined
def _word(data: Array, start: int, stop: int) -> Array:
    """Return up to eight bytes, with no branch. Shifts go in halves, since one by 64 is undefined."""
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
