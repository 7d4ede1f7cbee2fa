"""Finding the cells in lines of text, and numbering the distinct ones."""

import numpy as np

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


def split_lines(data: Array, separator: int, width: int) -> Array | None:
    """Return −1, and then the position of the byte that ends each cell.

    Return None unless each line is `width` cells, and quotes only ever enclose a whole cell.
    """
    ends, last_bytes = np.empty(data.size + 65, np.int32), np.zeros(64, np.uint8)
    last_bytes[: data.size % 64] = data[data.size - data.size % 64 :]
    count = _split_lines(read_only(data), read_only(last_bytes), separator, width, ends)
    return ends[:count] if count else None


@kernel
def _split_lines(data: Array, last_bytes: Array, separator: int, width: int, ends: Array) -> int:
    """Each word has a bit for each of 64 bytes. One named `last` is from the 64 before."""
    one, top = np.uint64(1), np.uint64(63)
    ends[0], count, lines, last_edge = -1, 1, 0, one
    wrong = last_inside = last_closing = last_return = np.uint64(0)
    for start in range(0, data.size, 64):
        some, at = (data, start) if start + 64 <= data.size else (last_bytes, 0)
        feeds, returns = bytes_equal(some, at, FEED), bytes_equal(some, at, RETURN)
        marks, quotes = bytes_equal(some, at, separator) | feeds, bytes_equal(some, at, QUOTE)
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


def encode_text(
    data: Array, starts: Array, stops: Array, in_csv: bool = False, repeats: bool = True
) -> tuple[Array, Array, Array]:
    """Return each cell's number, and the offsets and bytes of the cells that were numbered.

    A cell `in_csv` starts after the byte given, and loses its quotes and any final return. Unless
    it `repeats`, each cell is numbered as a new one.
    """
    codes, firsts = np.empty(len(starts), np.int32), np.arange(len(starts), dtype=np.int32)
    cells = read_only(data), starts, stops, in_csv
    count = -1 if repeats else len(starts)
    for slots in SMALL_TABLE, 4 << len(starts).bit_length():
        if count < 0:
            count = _number_cells(*cells, np.zeros(slots, np.int32), codes, firsts)
    offsets, text = _gather_cells(*cells, firsts[:count])
    return codes, offsets, text


@inlined
def _span(data: Array, start: int, stop: int, in_csv: bool) -> tuple[int, int]:
    if in_csv:
        start += 1
        stop -= data[np.uint64(stop - 1)] == RETURN if stop > start else False
        if data[np.uint64(start)] == QUOTE:
            return start + 1, stop - 1
    return start, stop


@inlined
def _word(data: Array, start: int, stop: int) -> Array:
    """Return up to eight bytes."""
    if start + 8 <= data.size:
        half = np.uint64(4 * min(stop - start, 8))  # a shift by 64 is undefined
        return eight_bytes(data, start) & ~(~np.uint64(0) << half << half)
    word = np.uint64(0)
    for at in range(stop - start):
        word |= np.uint64(data[start + at]) << np.uint64(8 * at)
    return word


@kernel
def _number_cells(
    data: Array, starts: Array, stops: Array, in_csv: bool, table: Array, codes: Array,
    firsts: Array,
) -> int:  # fmt: skip
    """Return how many cells are distinct, or −1 if they fill over a quarter of the table."""
    count, keys = 0, np.empty(table.size // 4, np.uint64)
    mask, shift = np.uint64(table.size - 1), np.uint64(64 - popcount(np.uint64(table.size - 1)))
    for i in range(starts.size):
        start, stop = _span(data, np.int64(starts[i]), np.int64(stops[i]), in_csv)
        key, length = _word(data, start, stop), stop - start
        if length < 8:  # then the key is the cell itself, and otherwise only its hash
            key |= np.uint64(length << 56)
        else:
            for at in range(start + 8, stop, 8):
                key *= np.uint64(MIXER)
                key ^= (key >> np.uint64(32)) ^ _word(data, at, stop)
            key = (key * np.uint64(MIXER)) >> np.uint64(1) | np.uint64(1 << 63)
        slot = (key * np.uint64(MIXER)) >> shift
        while table[slot]:
            code = np.uint64(table[slot] - 1)
            if keys[code] == key:
                if length < 8:
                    break
                row = firsts[code]
                other, end = _span(data, np.int64(starts[row]), np.int64(stops[row]), in_csv)
                is_equal = end - other == length
                for at in range(0, length if is_equal else 0, 8):
                    is_equal &= _word(data, start + at, stop) == _word(data, other + at, end)
                if is_equal:
                    break
            slot = (slot + np.uint64(1)) & mask
        else:
            if count == keys.size:
                return -1
            keys[count], firsts[count], table[slot] = key, i, count + 1
            count += 1
        codes[i] = table[slot] - 1
    return count


@kernel
def _gather_cells(
    data: Array, starts: Array, stops: Array, in_csv: bool, rows: Array
) -> tuple[Array, Array]:
    offsets, size = np.zeros(rows.size + 1, np.int64), 0
    for row in rows:
        size += stops[row] - starts[row]
    text, end = np.empty(size, np.uint8), 0
    for k, row in enumerate(rows):
        start, stop = _span(data, np.int64(starts[row]), np.int64(stops[row]), in_csv)
        while start < stop:
            text[np.uint64(end)] = byte = data[np.uint64(start)]
            start, end = start + 1 + (in_csv and byte == QUOTE), end + 1  # a quote is written twice
        offsets[k + 1] = end
    return offsets, text
