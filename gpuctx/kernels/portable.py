"""Every kernel's definition, in the array API. Small inputs use it, and compile nothing."""

from collections.abc import Iterable, Sequence

import numpy as np

from gpuctx.kernels.interface import (
    FRACTIONAL,
    GAPPED,
    WORD_BITS,
    Fields,
    Grouped,
    Kernels,
    Mixed,
    Moves,
    Range,
    Tile,
    extremes,
)
from gpuctx.runtime.backend import Array, Place, namespace, place_of, plain_bools, to_host, to_hosts


def ranges(matrices: Sequence[Array]) -> list[Range]:
    """Return the range of each matrix, on the host. A column of NaN runs from inf to -inf."""
    return [_range(matrix) for matrix in matrices]


def _range(matrix: Array) -> Range:
    xp = namespace(matrix)
    gapped = xp.astype(xp.any(matrix != matrix, axis=0), xp.uint8) * GAPPED
    fractional = xp.astype(xp.any(matrix > xp.floor(matrix), axis=0), xp.uint8) * FRACTIONAL
    low, high, kinds = to_hosts(*extremes(matrix, matrix, 0), xp.maximum(gapped, fractional))
    return low, high, kinds


def factorize(values: Array) -> tuple[Array, Array]:
    """Return a code for each number, and the number of each code. All NaNs are one number."""
    xp = namespace(values)
    missing = values != values
    filled = xp.where(missing, xp.zeros_like(values), values)
    labels, first_rows = group(xp.stack([filled, xp.astype(missing, values.dtype)], axis=1))
    return labels, xp.take(values, first_rows)


def pack(fields: Sequence[Fields], shape: tuple[int, int], place: Place) -> Array:
    """Return rows of uint64 words that hold each field's codes at its offset."""
    xp = place.xp
    words = [place.zeros(shape[0], xp.uint64)] * shape[1]
    for part in fields:
        shifts = part.offsets % WORD_BITS
        for word, start, stop in part.plan(1)[1]:
            run = slice(start, stop)
            cells = xp.take(part.matrix, place.put(part.columns[run]), axis=1)
            if part.raw:
                codes = place.put(_bits_of(to_host(cells)))  # the standard has no way to them
            elif part.bins is not None:
                codes = _bins_of(cells, part.bins.edges[run], part.bases[run], part.bins.gaps[run])
            else:
                codes = codes_of(cells, place.put(part.bases[run]))
            shifted = xp.astype(codes, xp.uint64) << place.put(shifts[run].astype(np.uint64))
            words[word] = words[word] | xp.sum(shifted, axis=1)
    return xp.stack(words, axis=1)


def codes_of(cells: Array, bases: Array | int) -> Array:
    """Return the codes that `Fields` defines, as int64."""
    xp = namespace(cells)
    if cells.dtype == xp.bool:
        cells = plain_bools(cells)
    if xp.isdtype(cells.dtype, "real floating"):
        present = cells == cells
        return xp.where(present, xp.astype(xp.where(present, cells, 0.0), xp.int64) - bases, 0)
    return xp.astype(cells, xp.int64) - bases


def _bins_of(cells: Array, edges: np.ndarray, bases: np.ndarray, gaps: np.ndarray) -> Array:
    place = place_of(cells)
    below = [place.xp.searchsorted(place.put(own), cells[:, at]) for at, own in enumerate(edges)]
    codes = place.xp.stack(below, axis=1) - place.put(bases)
    return place.xp.where(cells == cells, codes, place.put(gaps))


def _bits_of(cells: np.ndarray) -> np.ndarray:
    bits = np.where(cells == 0, 0, cells.view(f"u{cells.itemsize}"))
    return np.where(cells == cells, bits, np.iinfo(bits.dtype).max).astype(np.uint64)


def repack(words: Array, moves: Moves, width: int) -> Array:
    """Return rows of so many words, with some fields of others in new places."""
    place = place_of(words)
    xp, (fields, _) = place.xp, moves.plan()
    moved = [place.zeros(words.shape[0], xp.uint64)] * width
    for field, recode in zip(fields.tolist(), moves.recodes, strict=True):
        source, shift, mask, target, target_shift, _ = field
        codes = (words[:, source] >> shift) & mask
        if recode is not None:
            codes = xp.take(place.put(recode.astype(np.uint64)), xp.astype(codes, xp.int64))
        moved[target] = moved[target] | (codes << target_shift)
    return xp.stack(moved, axis=1)


def group(words: Array) -> tuple[Array, Array]:
    """Return each row's class and each class's first row, numbering by first appearance."""
    place = place_of(words)
    xp, rows = place.xp, words.shape[0]
    found = xp.unique_all(words[:, 0])
    for word in range(1, words.shape[1]):
        if found.values.shape[0] == rows:
            break
        refinement = xp.unique_inverse(words[:, word]).inverse_indices
        found = xp.unique_all(found.inverse_indices * rows + refinement)
    order = xp.argsort(found.indices)
    labels = xp.take(xp.argsort(order), found.inverse_indices)
    return xp.astype(labels, xp.int32), xp.take(found.indices, order)


def mixed(words: Array, marks: Array) -> Mixed:
    """Return the rows whose class has more than one mark, grouped as `group` would group them."""
    xp, (labels, first_rows) = namespace(words), group(words)
    strays = marks != xp.take(xp.take(marks, first_rows), labels)
    is_mixed = tally(labels, first_rows.shape[0], strays, 2, None)[:, 1] > 0
    rows = xp.nonzero(xp.take(is_mixed, labels))[0]
    numbers = xp.cumulative_sum(xp.astype(is_mixed, xp.int32), dtype=xp.int32) - 1
    return (
        rows,
        xp.take(numbers, xp.take(labels, rows)),
        xp.searchsorted(rows, first_rows[is_mixed]),
    )


def tally(
    labels: Array, classes: int, values: Array | None, size: int, weights: Array | None
) -> Array:
    """Return the total weight of each (class, value) pair, as int64.

    Values are bools or integers of any type. No values means all 0.
    """
    xp = namespace(labels)
    cells = xp.astype(labels, xp.int64)
    if weights is None:
        weights = xp.ones_like(cells)
    if values is not None:
        cells = cells + codes_of(values, 0) * classes
    return xp.reshape(sum_rows(cells, classes * size, weights[:, None]), (size, classes)).T


def sum_rows(labels: Array, classes: int, counts: Array) -> Array:
    """Return the sum of each class's rows of an int64 matrix."""
    place = place_of(labels)
    xp = place.xp
    if xp is np:  # the standard has no scatter, and a small analysis would be mostly this sort
        sums = np.zeros((counts.shape[1], classes), np.int64)
        np.add.at(
            sums.reshape(-1),
            (labels + classes * np.arange(len(sums))[:, None]).ravel(),
            counts.T.ravel(),
        )
        return sums.T
    order = xp.argsort(labels)
    running = xp.cumulative_sum(xp.take(counts, order, axis=0), axis=0, include_initial=True)
    starts = xp.searchsorted(xp.astype(xp.take(labels, order), xp.int64), place.arange(classes + 1))
    bounds = xp.take(running, starts, axis=0)
    return bounds[1:, :] - bounds[:-1, :]


def side_by_side(parts: Sequence[Array]) -> Array:
    """Return matrices of any types as one of float64."""
    xp = namespace(parts[0])
    plain = [plain_bools(part) if part.dtype == xp.bool else part for part in parts]
    return xp.concat([xp.astype(part, xp.float64) for part in plain], axis=1)


def gram(tiles: Iterable[Tile], origin: Array) -> tuple[Array, Array]:
    """Return the weighted column sums of Z = X − origin, and ZᵀWZ, in float64."""
    place = place_of(origin)
    xp, width = place.xp, origin.shape[0]
    sums, products = place.zeros(width, xp.float64), place.zeros((width, width), xp.float64)
    for parts, weights in tiles:
        shifted = side_by_side(parts) - origin
        weighted = shifted if weights is None else shifted * xp.astype(weights, xp.float64)[:, None]
        sums = sums + xp.sum(weighted, axis=0)
        products = products + weighted.T @ shifted
    return sums, products


def bit_gram(tiles: Iterable[Array], width: int) -> Array:
    """Return XᵀX, as int64, where X is the first `width` bits of packed rows."""
    products = 0
    for words in tiles:
        place = place_of(words)
        xp = place.xp
        shifts = xp.astype(place.arange(WORD_BITS), xp.uint64)
        bits = xp.reshape((words[:, :, None] >> shifts) & 1, (words.shape[0], -1))
        matrix = xp.astype(bits[:, :width], xp.float64)
        products = products + xp.astype(matrix.T @ matrix, xp.int64)
    return products


def entropy(counts: Array) -> Array:
    """Return n · H, in nats, of each column of counts."""
    xp = namespace(counts)
    counts = xp.astype(counts, xp.float64, copy=False)
    sizes = xp.maximum(xp.sum(counts, axis=0), 1.0)
    return xp.sum(counts * xp.log(sizes / xp.maximum(counts, 1.0)), axis=0)


def entropies(rows: Grouped, offsets: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Return N · H(value | group, field) for each field, in nats, on the host."""
    place = place_of(rows.words)
    xp, length, found = place.xp, rows.words.shape[0], [np.zeros(0)]

    def totals(cells: Array, weights: Array) -> tuple[Array, Array]:
        """Return the cells numbered from 0, and the weight of the cell that each entry is in."""
        distinct, numbers = xp.unique_inverse(cells)
        return numbers, xp.take(
            sum_rows(numbers, distinct.shape[0], weights[:, None])[:, 0], numbers
        )

    step = max(1, min(2**16 // length, 2**30 // rows.groups))  # fields at a time
    for start in range(0, len(offsets), step):
        word_of, shifts = np.divmod(offsets[start : start + step], WORD_BITS)
        masks, shape = (1 << widths[start : start + step]) - 1, (length, len(shifts))

        def spread(column: Array, shape: tuple[int, int] = shape) -> Array:
            return xp.reshape(xp.broadcast_to(xp.astype(column, xp.int64)[:, None], shape), (-1,))

        bits = xp.take(rows.words, place.put(word_of), axis=1) >> place.put(
            shifts.astype(np.uint64)
        )
        codes = xp.astype(bits & place.put(masks.astype(np.uint64)), xp.int64)
        cells = xp.reshape(codes * shape[1] + place.arange(shape[1]), (-1,))
        own = weights = spread(rows.weights)
        numbers, sizes = totals(cells * rows.groups + spread(rows.labels), weights)
        if rows.values is not None:
            _, own = totals(numbers * rows.size + spread(rows.values), weights)
        weights, sizes, own = (xp.astype(counts, xp.float64) for counts in (weights, sizes, own))
        found.append(to_host(xp.sum(xp.reshape(weights * xp.log(sizes / own), shape), axis=0)))
    return np.concatenate(found)


def tally_fields(rows: Grouped, offsets: np.ndarray, widths: np.ndarray) -> list[np.ndarray]:
    """Return each field's counts, on the host: a row for each group and code, by decision value."""
    xp, found = namespace(rows.words), []
    for offset, width in zip(offsets.tolist(), widths.tolist(), strict=True):
        word, shift = divmod(offset, WORD_BITS)
        codes = xp.astype((rows.words[:, word] >> shift) & ((1 << width) - 1), xp.int32)
        cells = (rows.labels << width) | codes
        found.append(
            to_host(tally(cells, rows.groups << width, rows.values, rows.size, rows.weights))
        )
    return found


def bitsets(words: Array, spans: np.ndarray, tests: np.ndarray) -> Array:
    """Return a line of uint64 for each test, whose bits say which rows pass it.

    A test is a word, a mask and what the word must be under that mask. Each word of a line is
    about one span of rows: its first, and how many there are, up to 64.
    """
    place = place_of(words)
    xp, slots = place.xp, np.arange(WORD_BITS)
    filled = slots < spans[:, 1:]
    rows = place.put(np.where(filled, spans[:, :1] + slots, 0).reshape(-1))
    worth = place.put(filled.astype(np.uint64) << slots.astype(np.uint64))
    columns, lines, step = xp.take(words.T, rows, axis=1), [], 2**10 // len(spans) + 1
    for start in range(0, len(tests), step):
        some = tests[start : start + step]
        cells = xp.take(columns, place.put(some[:, 0].astype(np.int64)), axis=0)
        passed = (cells & place.put(some[:, 1:2])) == place.put(some[:, 2:])
        bits = xp.reshape(xp.astype(passed, xp.uint64), (len(some), *filled.shape))
        lines.append(xp.sum(bits * worth, axis=2))
    return xp.concat(lines)


def cover(lines: Array, segments: np.ndarray, members: Array, starts: Array) -> Array:
    """Return, for each list of lines and each column, the weight of the rows that all have.

    List i is `members[starts[i]:starts[i + 1]]`, and is not empty. A segment is a first word,
    an end, the column that its rows count in, and the log₂ of what each weighs.
    """
    place = place_of(lines)
    xp, found, step = place.xp, [], 2**16 // lines.shape[1] + 1
    heads, tails = starts[:-1], starts[1:] - 1
    for top in range(0, heads.shape[0], step):
        first, last = (ends[top : min(top + step, heads.shape[0])] for ends in (heads, tails))
        common = xp.take(lines, xp.take(members, first), axis=0)
        for depth in range(1, int(xp.max(last - first)) + 1):
            common &= xp.take(lines, xp.take(members, xp.minimum(first + depth, last)), axis=0)
        ones = _popcount(common)
        columns = [xp.zeros_like(first)] * (int(segments[:, 2].max()) + 1)
        for start, stop, column, shift in segments.tolist():
            total = xp.sum(ones[:, start:stop], axis=1, dtype=xp.int64)
            columns[column] = columns[column] + (total << shift)
        found.append(xp.stack(columns, axis=1))
    return xp.concat(found)


def _popcount(words: Array) -> Array:
    xp = namespace(words)
    if hasattr(xp, "bitwise_count"):  # not in the standard
        return xp.bitwise_count(words)
    return sum(xp.astype((words >> shift) & 1, xp.int8) for shift in range(WORD_BITS))


KERNELS = Kernels(
    "portable", ranges, factorize, pack, repack, group, mixed, tally, sum_rows, gram, bit_gram,
    entropies, tally_fields, bitsets, cover,
)  # fmt: skip
