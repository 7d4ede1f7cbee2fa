"""Counting each class's extent: the objects that have all that the class has."""

import functools
from collections.abc import Mapping

import numpy as np

from gpuctx.conditions.bitsets import Positions, passes, value_tests
from gpuctx.encoding.keys import Keys
from gpuctx.encoding.levels import Levels
from gpuctx.errors import InputError
from gpuctx.limits import MOST_WORDS
from gpuctx.runtime.backend import Array, place_of, to_host
from gpuctx.summaries.counts.indicator import Indicator
from gpuctx.summaries.counts.tally import Tally

LISTED_CELLS = 2**24
NO_ONES = -1


def binary_columns(keys: Keys) -> dict[int, int]:
    """Return the code of 1 in each binary column, by position; `NO_ONES` if it has none."""

    @functools.cache
    def code_of_one(levels: Levels, codes: tuple[int, ...]) -> int | None:
        if not levels.are_binary(np.array(codes)):
            return None
        values = levels.values.take(codes).to_pylist()
        return codes[values.index(1)] if 1 in values else NO_ONES

    xp, found = place_of(keys.words).xp, {}
    for column, levels in enumerate(keys.levels):
        one = code_of_one(levels, tuple(range(min(len(levels), 4))))
        if one is None and not levels.nominal:  # the other levels may be in no row that counts
            occurring = to_host(xp.unique_values(keys.codes(column)))
            one = code_of_one(levels, tuple(occurring[:4].tolist()))
        if one is not None:
            found[column] = one
    return found


def extent_counts(tally: Tally, binary: Mapping[int, int]) -> Array:
    """Return the counts of each class's extent, given the binary columns.

    Classes that agree in the other columns form a group, and no extent leaves its group. So each
    class is a list of tests: on the bits of its group's number, and then on each of its 1s.
    """
    keys, place = tally.classes, place_of(tally.counts)
    xp, others = place.xp, [column for column in range(len(keys.names)) if column not in binary]
    groups, labels, _ = keys.project(others).distinct()
    crowded = (
        Indicator(labels, len(groups), keys.kernels).T @ Indicator(None, 1, keys.kernels)
    ) > 1
    is_searched = xp.take(crowded[:, 0], labels)
    searched = xp.nonzero(is_searched)[0]
    if not searched.shape[0]:
        return tally.counts
    _check_work(searched.shape[0], searched.shape[0] // 64)

    ones = np.array([pair for pair in binary.items() if pair[1] != NO_ONES], int).reshape(-1, 2)
    tests = value_tests(keys, ones[:, 0], ones[:, 1])
    tests = tests[np.lexsort([~tests[:, 1], tests[:, 0]])]
    bits = [1 << bit for bit in reversed(range(max(1, (len(groups) - 1).bit_length())))]
    by_group = [(keys.layout.words, bit, value) for bit in bits for value in (0, bit)]
    words = xp.concat([keys.words, xp.astype(labels, xp.uint64)[:, None]], axis=1)

    # In this order neighbours start with the same tests, and most stretches of objects fail them.
    words = xp.take(words, searched, axis=0)
    leading = tests[tests[:, 0] == tests[:1, 0]]
    order = place.arange(searched.shape[0])
    if len(leading):
        mask = place.put(np.bitwise_or.reduce(leading[:, 1], keepdims=True))
        order = xp.argsort(words[:, int(leading[0, 0])] & mask, stable=False)
    if len(groups) > 1:
        order = xp.take(order, xp.argsort(xp.take(words[:, -1], order), stable=True))
    words, searched = xp.take(words, order, axis=0), xp.take(searched, order)

    tests = np.concatenate([np.array(by_group, np.uint64), tests])
    found = _covered(words, xp.take(tally.counts, searched, axis=0), tests)
    ranks = xp.where(is_searched, xp.cumulative_sum(xp.astype(is_searched, xp.int64)) - 1, 0)
    found = xp.take(found, xp.take(xp.argsort(order, stable=False), ranks), axis=0)
    return xp.where(is_searched[:, None], found, tally.counts)


def _covered(words: Array, counts: Array, tests: np.ndarray) -> Array:
    """Return, for each class, the counts of the classes that pass every test that it does."""
    place, positions, length = place_of(words), Positions.of(counts), words.shape[0]
    _check_work(length, positions.words)
    xp, kernels = place.xp, positions.kernels(length * len(tests))
    objects, found = positions.bitsets(words, tests, kernels), []
    step = max(kernels.bit_tile_cells, LISTED_CELLS) // len(tests) + 1
    for start in range(0, length, step):
        some = words[start : min(start + step, length), :]
        cells = xp.nonzero(xp.reshape(passes(some, tests), (-1,)))[0]
        starts = xp.searchsorted(cells, place.arange(some.shape[0] + 1) * len(tests))
        found.append(objects.cover(xp.astype(cells % len(tests), xp.int32), starts, kernels))
    return xp.concat(found)


def _check_work(classes: int, words: int) -> None:
    if classes * words > MOST_WORDS:
        raise InputError(
            f"the extents of {classes:,} classes would take {classes * words:.1e} comparisons of "
            f"64 objects, and the limit is {MOST_WORDS:.1e}; use fewer attributes, "
            "or match='exact'"
        )
