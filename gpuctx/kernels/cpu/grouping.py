"""Grouping packed rows: in one hash table or, when they are many, in buckets that fit the cache."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from gpuctx.kernels.cpu.compiler import kernel, read_only
from gpuctx.kernels.cpu.hashing import group_in_one_table, hash_row
from gpuctx.kernels.cpu.packing import Flags, flags_of, pack, strips
from gpuctx.kernels.interface import Fields, Groups, Mixed, factorize_by_bits
from gpuctx.runtime.backend import Array
from gpuctx.runtime.threads import cpu_threads, ordered_map

FIRST_ROOM = 2**12
MOST_CACHED_CLASSES = 2**18
MOST_SLOTS = 2**22
SPLIT_FROM_ROWS = 2**19
BUCKET_ROWS = 2**16
MOST_BUCKETS = 256


def pack_and_group(fields: Sequence[Fields], shape: tuple[int, int]) -> Groups | None:
    flags = flags_of(fields[0]) if len(fields) == 1 else None
    if not flags and 1 << sum(int(part.widths.sum()) for part in fields) <= _most_slots(shape):
        return None
    found = _in_cache([flags] if flags else strips(fields, shape), shape)
    return found and (found[0].copy(), *found[1:])  # lest the table's spare room stay with them


def group(words: Array) -> tuple[Array, Array]:
    most = _most_slots(words.shape)
    if words[:64].max(initial=0) < most and (top := int(words.max())) < most:
        return _by_value(read_only(words[:, 0]), top + 1)
    found = _in_cache([words], words.shape)
    return found[1:] if found else _by_buckets(words)


def _most_slots(shape: tuple[int, int]) -> int:
    return min(4 * shape[0], MOST_SLOTS) if shape[1] == 1 else 0


def _by_value(values: Array, size: int) -> tuple[Array, Array]:
    """Small numbers need no hash: each has its own slot."""
    labels, first_rows = np.empty(len(values), np.int32), np.empty(min(size, len(values)), np.int64)
    return labels, first_rows[
        : _label_by_value(values, np.full(size, -1, np.int32), labels, first_rows)
    ]


@kernel
def _label_by_value(values: Array, slots: Array, labels: Array, first_rows: Array) -> int:
    classes = 0
    for i in range(values.size):
        if slots[values[i]] < 0:
            slots[values[i]], first_rows[np.uint64(classes)] = classes, i
            classes += 1
        labels[i] = slots[values[i]]
    return classes


def _in_cache(rows: Iterable[Array | Flags], shape: tuple[int, int]) -> Groups | None:
    most = MOST_CACHED_CLASSES if shape[0] >= SPLIT_FROM_ROWS else math.inf
    return group_in_one_table(rows, shape, FIRST_ROOM, most)


def _by_buckets(words: Array) -> tuple[Array, Array]:
    rows, threads = len(words), cpu_threads()
    sorted_words, origins, edges = _split(read_only(words), threads)
    earlier = np.full(rows, -1, np.int32)

    def find_repeats(bucket: int) -> int:
        span = slice(edges[bucket], edges[bucket + 1])
        found = group_in_one_table([own := sorted_words[span]], own.shape, BUCKET_ROWS * 2)
        assert found is not None
        _, labels, first_rows = found
        if len(first_rows) < len(labels):
            _link(labels, first_rows, origins[span], earlier)
        return len(first_rows)

    first_rows = np.empty(sum(ordered_map(find_repeats, range(len(edges) - 1), threads)), np.int64)
    _number(earlier, first_rows)
    return earlier, first_rows


def _split(words: Array, threads: int) -> tuple[Array, Array, Array]:
    """Sort rows stably into buckets by hash. Return them, their numbers, and the buckets' edges."""
    rows, width = words.shape
    count = min(MOST_BUCKETS, 1 << (rows // BUCKET_ROWS).bit_length())
    starts = [rows * thread // threads for thread in range(threads + 1)]
    flat, buckets = words.reshape(-1), np.empty(rows, np.uint8)

    def assign(thread: int) -> Array:
        return _assign(flat, width, starts[thread], starts[thread + 1], count, buckets)

    sizes = np.column_stack(list(ordered_map(assign, range(threads), threads)))
    cursors = np.cumsum(sizes).reshape(sizes.shape) - sizes
    sorted_words, origins = np.empty(rows * width, np.uint64), np.empty(rows, np.int32)

    def scatter(thread: int) -> None:
        span, own = starts[thread : thread + 2], cursors[:, thread].copy()
        _scatter(flat, width, *span, buckets, own, sorted_words, origins)

    list(ordered_map(scatter, range(threads), threads))
    return sorted_words.reshape(rows, width), origins, np.append(cursors[:, 0], rows)


@kernel
def _assign(words: Array, width: int, start: int, stop: int, count: int, buckets: Array) -> Array:
    sizes = np.zeros(count, np.int64)
    for i in range(start, stop):
        # These bits of the hash are in no slot or tag of a table that a bucket fills.
        bucket = (hash_row(words, i, width) >> np.uint64(32)) & np.uint64(count - 1)
        buckets[np.uint64(i)] = bucket
        sizes[bucket] += 1
    return sizes


@kernel
def _scatter(
    words: Array, width: int, start: int, stop: int, buckets: Array, cursors: Array,
    sorted_words: Array, origins: Array,
) -> None:  # fmt: skip
    for i in range(start, stop):
        bucket = buckets[np.uint64(i)]
        target = cursors[bucket]
        cursors[bucket] = target + 1
        origins[np.uint64(target)] = i
        for k in range(width):
            sorted_words[np.uint64(target * width + k)] = words[np.uint64(i * width + k)]


@kernel
def _link(labels: Array, first_rows: Array, origins: Array, earlier: Array) -> None:
    """Point each row of a bucket to the first that equals it, and each first row to -1."""
    for i in range(labels.size):
        first = first_rows[np.uint32(labels[i])]
        earlier[np.uint32(origins[i])] = origins[np.uint64(first)] if first != i else -1


@kernel
def _number(earlier: Array, first_rows: Array) -> None:
    """Turn links to earlier rows into labels, in place."""
    classes = 0
    for i in range(earlier.size):
        if earlier[i] < 0:
            earlier[i], first_rows[np.uint64(classes)] = classes, i
            classes += 1
        else:
            earlier[i] = earlier[np.uint32(earlier[i])]


def mixed(words: Array, marks: Array) -> Mixed:
    labels, first_rows = group(words)
    is_mixed = np.zeros(len(first_rows), bool)
    count = _find_mixed(labels, read_only(marks), marks[first_rows], is_mixed)
    if count == len(first_rows):
        return np.arange(len(labels)), labels, first_rows
    rows, firsts = np.empty(len(labels), np.int64), np.empty(count, np.int64)
    kept = _keep_mixed(labels, is_mixed, np.cumsum(is_mixed, dtype=np.int32) - 1, rows, firsts)
    return rows[:kept], labels[:kept], firsts


@kernel
def _find_mixed(labels: Array, marks: Array, first_marks: Array, is_mixed: Array) -> int:
    count = 0
    for i in range(labels.size):
        label = np.uint32(labels[i])
        if not is_mixed[label] and marks[i] != first_marks[label]:
            is_mixed[label] = True
            count += 1
            if count == is_mixed.size:
                break
    return count


@kernel
def _keep_mixed(labels: Array, is_mixed: Array, numbers: Array, rows: Array, firsts: Array) -> int:
    """List the rows of mixed classes, and write their new labels over the first of the old."""
    kept = seen = 0
    for i in range(labels.size):
        label = np.uint32(labels[i])
        rows[np.uint64(kept)], labels[np.uint64(kept)] = i, numbers[label]
        kept += is_mixed[label]
    for at in range(kept):
        if labels[at] == seen:
            firsts[np.uint64(seen)] = at
            seen += 1
    return kept


def factorize(values: Array) -> tuple[Array, Array]:
    return factorize_by_bits(pack, group, values)
