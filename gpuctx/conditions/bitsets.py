"""Objects laid out as bits, so that the objects with several properties are counted by popcount."""

from dataclasses import dataclass, replace

import numpy as np

from gpuctx.encoding.keys import Keys
from gpuctx.kernels import WORD_BITS, Kernels, choose
from gpuctx.runtime.backend import Array, place_of, to_hosts

LISTS_FOR_EACH_COLUMN = 2**13  # portable kernels cover so many as fast as they group one column
LINE_WORDS = 8  # in a cache line
FIRST_STRETCH = 2**10
COMPARED_CELLS = 2**24


def value_tests(keys: Keys, columns: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the word, mask and pattern that show whether a key has each code in its column."""
    words, shifts = np.divmod(keys.layout.offsets[columns], WORD_BITS)
    fields = np.column_stack([(1 << keys.layout.widths[columns]) - 1, codes]).astype(np.uint64)
    return np.column_stack([words.astype(np.uint64), fields << shifts.astype(np.uint64)[:, None]])


def passes(words: Array, tests: np.ndarray) -> Array:
    """Return whether each key (row) passes each test (column)."""
    place = place_of(words)
    cells = place.xp.take(words, place.put(tests[:, 0].astype(np.int64)), axis=1)
    return (cells & place.put(tests[:, 1])) == place.put(tests[:, 2])


def first_passing(words: Array, numbers: Array, tests: np.ndarray) -> np.ndarray:
    """Return the number of the first key that passes all of a list, given lists × tests.

    There must be one. Most come early, so the keys are tried in ever longer stretches.
    """
    xp, length = place_of(words).xp, words.shape[0]
    found, waiting, top = np.zeros(len(tests), np.int64), np.arange(len(tests)), 0
    while len(waiting):
        most = COMPARED_CELLS // (len(waiting) * tests.shape[1]) + 1
        stop = min(length, top + min(most, FIRST_STRETCH + 16 * top))
        passed = passes(words[top:stop, :], tests[waiting].reshape(-1, 3))
        holds = xp.all(xp.reshape(passed, (stop - top, len(waiting), -1)), axis=2)
        firsts = xp.take(numbers[top:stop], xp.argmax(xp.astype(holds, xp.uint8), axis=0))
        firsts, is_found = to_hosts(firsts, xp.any(holds, axis=0))
        found[waiting[is_found]], waiting, top = firsts[is_found], waiting[~is_found], stop
    return found


@dataclass(frozen=True)
class Positions:
    """A class takes one bit for each power of two in each of its counts.

    Bits of the same column of counts and the same power lie together, in a segment of words.
    """

    classes: Array  # of each bit that is in use
    spans: np.ndarray  # for each word: where its bits start among those, and how many it has
    segments: np.ndarray  # first word, end, column, power
    columns: int

    @classmethod
    def of(cls, counts: Array) -> "Positions":
        place = place_of(counts)
        xp, (length, columns) = place.xp, counts.shape
        cells, starts = xp.reshape(counts.T, (-1,)), place.put(np.arange(columns + 1) * length)
        powers = range(int(xp.max(cells)).bit_length())
        having = [xp.nonzero((cells & (1 << power)) != 0)[0] for power in powers]
        parts, used = [], 0
        for power, edges in enumerate(to_hosts(*(xp.searchsorted(own, starts) for own in having))):
            parts += [
                (*(used + edges[at : at + 2]), at, power) for at in np.flatnonzero(np.diff(edges))
            ]
            used += edges[-1]
        spans, segments, words = [], [], 0
        for start, stop, column, shift in parts:
            firsts = np.arange(start, stop, WORD_BITS)
            spans.append(np.column_stack([firsts, (stop - firsts).clip(max=WORD_BITS)]))
            segments.append((words, words + len(firsts), column, shift))
            words += len(firsts)
        # An odd number of cache lines, or the same stretch of every bitset would evict the others.
        spans.append(np.zeros(((LINE_WORDS - words) % (2 * LINE_WORDS), 2), np.int64))
        return cls(xp.concat(having) % length, np.concatenate(spans), np.array(segments), columns)

    def summed(self, targets: np.ndarray, columns: int) -> "Positions":
        """Return the same bits, with each column of counts added to one of so many others."""
        segments = self.segments.copy()
        segments[:, 2] = targets[segments[:, 2]]
        return replace(self, segments=segments, columns=columns)

    @property
    def words(self) -> int:
        return len(self.spans)

    def kernels(self, lists: int) -> Kernels:
        """Return the kernels that suit covering about so many lists."""
        return choose(
            place_of(self.classes), self.words * WORD_BITS, lists // LISTS_FOR_EACH_COLUMN
        )

    def bitsets(self, keys: Array, tests: np.ndarray, kernels: Kernels) -> "Bitsets":
        """Return the objects that pass each test, given the words of each class."""
        rows = place_of(keys).xp.take(keys, self.classes, axis=0)
        return Bitsets(self, kernels.bitsets(rows, self.spans, tests))


@dataclass(frozen=True)
class Bitsets:
    positions: Positions
    lines: Array

    def cover(self, members: Array, starts: Array, kernels: Kernels) -> Array:
        """Return the counts of the objects that are in every set of a list, for each list."""
        place = place_of(self.lines)
        counts = kernels.cover(self.lines, self.positions.segments, members, starts)
        if lacking := self.positions.columns - counts.shape[1]:  # no object is in those columns
            return place.xp.concat(
                [counts, place.zeros((counts.shape[0], lacking), counts.dtype)], axis=1
            )
        return counts
