"""Packing columns' codes into words, whatever their number, order and type.

A word is a sum of **runs**. A run is one cell or, where a row's cells are bytes that lie side by
side, all of them, read eight at a time. Bytes that lie column by column are first joined into
fewer columns, eight rows at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cupy as cp
import numpy as np

from gpuctx.kernels.cuda.cells import (
    ADDRESS,
    BITS,
    FLOAT,
    FORM,
    SIGNED,
    STEP,
    TOP_BIT,
    Memory,
    bits_at,
    bytes_at,
    is_nan,
    key_of,
    keys_of,
    split_float,
)
from gpuctx.kernels.cuda.launch import device_rawkernel, launch, rawkernel, thread_index
from gpuctx.kernels.interface import WORD_BITS, Fields
from gpuctx.runtime.backend import Array, Place

# What a plan says of a run, after what `Memory.described` does.
CODING, OFFSET, WIDTH, CELLS, BASE, EDGES, SEARCHED, GAP, RUN_SIZE = range(4, 13)

FLAGS, BYTES, NUMBER, BINNED, RAW = range(5)  # the codings
EACH_BYTE = 0x0101010101010101


@dataclass(frozen=True)
class Packing:
    """What `packed_word` needs: the cells, and a plan.

    The plan says where in itself each word's runs start and end. Then come the runs, and the keys
    of any bins' edges.
    """

    memory: Memory
    plan: Array

    @classmethod
    def of(cls, fields: Sequence[Fields], shape: tuple[int, int]) -> "Packing":
        octets = _octets(fields, shape[0])
        memory = Memory([*(part.matrix for part in fields), *octets])
        runs, edges = _single_runs(fields, memory)
        if octets:
            runs = _joined_by_column(runs, memory, shape[0])
        runs = _joined_by_row(runs)
        bounds = np.searchsorted(runs[:, OFFSET], WORD_BITS * np.arange(shape[1] + 1))
        runs[:, EDGES] += len(bounds) + runs.size
        plan = np.concatenate([len(bounds) + RUN_SIZE * bounds, runs.reshape(-1), *edges])
        return cls(memory, cp.asarray(plan))


def pack(fields: Sequence[Fields], shape: tuple[int, int], place: Place) -> Array:
    return pack_by(Packing.of(fields, shape), shape) if fields else cp.zeros(shape, cp.uint64)


def pack_by(packing: Packing, shape: tuple[int, int]) -> Array:
    words, memory = cp.empty(shape, cp.uint64), packing.memory
    launch(_pack, words.size, memory.words, packing.plan, *shape, int(memory.by_row), words.ravel())
    return words


def _single_runs(fields: Sequence[Fields], memory: Memory) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return a run for each field, in the order of their offsets, and the bins' edges."""
    tables, edges = [], list[np.ndarray]()
    for at, part in enumerate(fields):
        runs = np.zeros((len(part.columns), RUN_SIZE), np.int64)
        runs[:, :CODING] = memory.described(at, part.columns)
        runs[:, OFFSET], runs[:, WIDTH], runs[:, CELLS] = part.offsets, part.widths, 1
        runs[:, BASE], kind = part.bases, part.matrix.dtype.kind
        if part.bins is not None:
            size = 1 << part.bins.edges.shape[1].bit_length()
            runs[:, CODING], runs[:, SEARCHED], runs[:, GAP] = BINNED, size, part.bins.gaps
            runs[:, EDGES] = sum(map(len, edges)) + size * np.arange(len(runs))
            edges.append(keys_of(part.bins.padded(size)).reshape(-1))
        elif part.raw or part.are_flags:
            runs[:, CODING] = RAW if part.raw else FLAGS
        elif part.matrix.itemsize == 1:
            runs[:, CODING] = BYTES
            runs[:, BASE] += 128 if kind == "i" else 0  # see `_unsigned`
        else:
            runs[:, CODING] = NUMBER
            runs[:, BASE] ^= TOP_BIT if kind == "u" else 0
        tables.append(runs)
    runs = np.concatenate(tables)
    return runs[np.argsort(runs[:, OFFSET])], edges


def _joined_by_row(runs: np.ndarray) -> np.ndarray:
    """Make one run of like bytes that are neighbours both in a row and in a word."""
    before, after, alike = runs[:-1], runs[1:], [CODING, FORM, STEP, WIDTH]
    joins = (after[:, CODING] <= BYTES) & (before[:, alike] == after[:, alike]).all(axis=1)
    joins &= after[:, ADDRESS] == before[:, ADDRESS] + 1
    joins &= after[:, OFFSET] == before[:, OFFSET] + before[:, WIDTH]
    joins &= (after[:, OFFSET] % WORD_BITS != 0) & (after[:, WIDTH] <= 8)
    starts = np.flatnonzero(np.append(True, ~joins))
    joined = runs[starts]
    joined[:, CELLS] = np.diff(starts, append=len(runs))
    shifts = runs[:, OFFSET] - np.repeat(joined[:, OFFSET], joined[:, CELLS])
    joined[:, BASE] = np.add.reduceat(runs[:, BASE] << shifts, starts)
    return joined


def _in_one_octet(offsets: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Whether each field lies within one byte of the packed row, and leaves room for another."""
    return np.asarray((widths < 8) & (offsets % 8 + widths <= 8))


def _octets(fields: Sequence[Fields], rows: int) -> list[Array]:
    """Return a matrix for `_joined_by_column` to fill, if it would be narrower than the input."""
    places = [
        part.offsets[_in_one_octet(part.offsets, part.widths)] // 8
        for part in fields
        if part.by_subtraction and part.matrix.itemsize == part.matrix.strides[0] == 1
    ]
    count = len(np.unique(np.concatenate(places))) if places else 0
    if not 0 < 2 * count <= sum(map(len, places)):
        return []
    return [cp.empty((count, -(-rows // 8) * 8), cp.uint8).T]


def _joined_by_column(runs: np.ndarray, memory: Memory, rows: int) -> np.ndarray:
    """Fill the last matrix with bytes of the packed rows, and return runs that read it instead."""
    chosen = (runs[:, CODING] <= BYTES) & (runs[:, STEP] == 1)
    chosen &= _in_one_octet(runs[:, OFFSET], runs[:, WIDTH])
    places, starts = np.unique(runs[chosen, OFFSET] // 8, return_index=True)
    bounds = len(starts) + 1 + RUN_SIZE * np.append(starts, chosen.sum())
    plan = cp.asarray(np.concatenate([bounds, runs[chosen].reshape(-1)]))
    out = memory.matrices[-1].T.reshape(-1).view(cp.uint64)
    launch(_join_columns, out.size, memory.words, plan, rows, out.size, out)

    joined = np.zeros((len(places), RUN_SIZE), np.int64)
    joined[:, :CODING] = memory.described(-1, np.arange(len(places)))
    joined[:, CODING], joined[:, OFFSET], joined[:, WIDTH], joined[:, CELLS] = (
        BYTES,
        8 * places,
        8,
        1,
    )
    runs = np.concatenate([runs[~chosen], joined])
    return runs[np.argsort(runs[:, OFFSET], kind="stable")]


@device_rawkernel
def _unsigned(eight: Array, coding: Array, form: Array) -> Array:
    """Return bytes as 0 or 1 if they are flags, and with 128 added if they are signed."""
    high_bits = cp.uint64(EACH_BYTE) << cp.uint64(7)
    if coding == FLAGS:
        return ((((eight & ~high_bits) + ~high_bits) | eight) & high_bits) >> cp.uint64(7)
    return eight ^ high_bits if form == SIGNED else eight


@rawkernel
def _join_columns(memory: Array, plan: Array, rows: int, size: int, out: Array) -> None:
    """Add up eight rows of some columns at once. No sum leaves its byte."""
    t = thread_index()
    if t < size:
        height = (rows + 7) >> 3
        octet = t // height
        row = 8 * (t - octet * height)
        total = cp.uint64(0)
        for run in range(plan[octet], plan[octet + 1], RUN_SIZE):
            eight = bytes_at(memory, plan[run + ADDRESS] + row, cp.int32(min(rows - row, 8)))
            eight = _unsigned(eight, cp.int32(plan[run + CODING]), cp.int32(plan[run + FORM]))
            codes = eight - cp.uint64(plan[run + BASE]) * cp.uint64(EACH_BYTE)
            total += codes << cp.uint64(plan[run + OFFSET] & 7)
        out[t] = total


@device_rawkernel
def _squeezed(eight: Array, coding: Array, width: Array) -> Array:
    """Return the sum of each byte k shifted by k widths."""
    if coding == FLAGS:  # the product gathers the lowest bit of each byte in the highest byte
        return (eight * cp.uint64(0x0102040810204080)) >> cp.uint64(56)
    low = cp.uint64(0x00FF00FF00FF00FF)
    fours = (eight & low) + (((eight >> cp.uint64(8)) & low) << cp.uint64(width))
    low = cp.uint64(0x0000FFFF0000FFFF)
    twos = (fours & low) + (((fours >> cp.uint64(16)) & low) << cp.uint64(2 * width))
    return (twos & cp.uint64(0xFFFFFFFF)) + ((twos >> cp.uint64(32)) << cp.uint64(4 * width))


@device_rawkernel
def _bytes_code(memory: Array, plan: Array, run: Array, address: Array, coding: Array) -> Array:
    cells = cp.int32(plan[run + CELLS])
    width = cp.int32(plan[run + WIDTH])
    form = cp.int32(plan[run + FORM])
    total = cp.uint64(0)
    for done in range(0, cells, 8):
        count = min(cells - done, 8)
        eight = _unsigned(bytes_at(memory, address + done, count), coding, form)
        if count < 8:
            eight &= (cp.uint64(1) << cp.uint64(8 * count)) - cp.uint64(1)
        total += _squeezed(eight, coding, width) << cp.uint64(done * width)
    return total - cp.uint64(plan[run + BASE])


@device_rawkernel
def _cell_code(memory: Array, plan: Array, run: Array, address: Array, coding: Array) -> Array:
    bits = cp.int32(plan[run + BITS])
    form = cp.int32(plan[run + FORM])
    top = bits_at(memory, address, bits)
    key = key_of(top, bits, form)
    if coding == RAW:
        if is_nan(key, bits, form):
            top = ~cp.uint64(0)
        return cp.uint64(0) if form == FLOAT and key == 0 else top >> cp.uint64(64 - bits)
    if is_nan(key, bits, form):
        return cp.uint64(plan[run + GAP])
    if coding == BINNED:
        edges = cp.int32(plan[run + EDGES])
        below = 0
        half = cp.int32(plan[run + SEARCHED]) >> 1
        while half > 0:
            below += half if plan[edges + below + half - 1] < key else 0
            half >>= 1
        key = cp.int64(below)
    elif form == FLOAT:
        key, _ = split_float(key, bits)
    return cp.uint64(key) - cp.uint64(plan[run + BASE])


@device_rawkernel
def packed_word(memory: Array, plan: Array, row: Array, word: Array) -> Array:
    total = cp.uint64(0)
    for run in range(cp.int32(plan[word]), cp.int32(plan[word + 1]), RUN_SIZE):
        address = plan[run + ADDRESS] + row * plan[run + STEP]
        coding = cp.int32(plan[run + CODING])
        if coding <= BYTES:
            code = _bytes_code(memory, plan, run, address, coding)
        else:
            code = _cell_code(memory, plan, run, address, coding)
        total += code << cp.uint64(plan[run + OFFSET] & 63)
    return total


@rawkernel
def _pack(memory: Array, plan: Array, rows: int, width: int, by_row: int, words: Array) -> None:
    """Neighbouring threads take a row's words, or a word's rows, as the cells lie."""
    t = thread_index()
    if t < rows * width:
        across = width if by_row else rows
        major = t // across
        minor = t - major * across
        row = major if by_row else minor
        word = minor if by_row else major
        words[row * width + word] = packed_word(memory, plan, row, word)
