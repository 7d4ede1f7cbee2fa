"""Counts by the value of each single attribute, from the counts by class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from gpuctx.backend import Array, place_of, to_host
from gpuctx.context.keys import Keys
from gpuctx.context.levels import Levels, threads_for
from gpuctx.kernels import WORD_BITS
from gpuctx.kernels.threads import ordered_map
from gpuctx.summaries.indicator import Indicator, row_sums
from gpuctx.summaries.tally import Tally
from gpuctx.table import objects

BUNDLE_BITS = 12
BUNDLE_FROM_CLASSES = 2**13
CLASSES_FOR_EACH_PATTERN = 32


@dataclass(frozen=True)
class Margins:
    """An entry for each value that occurs, by attribute and then in the order that levels show."""

    names: tuple[str, ...]
    levels: tuple[Levels, ...]  # of each attribute
    columns: Sequence[tuple[np.ndarray, Array]]  # the codes and counts of each
    no_counts: Array  # for no entry

    @classmethod
    def of(cls, tally: Tally) -> "Margins":
        place, keys = place_of(tally.counts), tally.classes
        bound = place.binding()

        def occurring(column: tuple[Levels, Array]) -> tuple[np.ndarray, Array]:
            levels, counts = column
            with bound():
                shown = levels.in_order(np.flatnonzero(to_host(row_sums(counts) > 0)))
                return shown, place.xp.take(counts.T, place.put(shown), axis=1).T

        by_level = zip(keys.levels, _counts_by_level(keys, tally.counts), strict=True)
        columns = list(ordered_map(occurring, by_level, threads_for(keys.levels)))
        return cls(keys.names, keys.levels, columns, tally.counts[:0, :])

    @classmethod
    def joined(cls, singles: Sequence["Margins"]) -> "Margins":
        """Join those of one attribute each, whose decisions are in the same order."""
        parts = ((one.names[0], one.levels[0], one.columns[0]) for one in singles)
        names, levels, columns = zip(*parts, strict=True)
        return cls(names, levels, columns, singles[0].no_counts)

    @cached_property
    def attributes(self) -> np.ndarray:
        sizes = np.array([len(codes) for codes, _ in self.columns], int)
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def codes(self) -> np.ndarray:
        return np.concatenate([np.zeros(0, int), *(codes for codes, _ in self.columns)])

    @cached_property
    def counts(self) -> Array:
        """Entries × combinations of decisions."""
        parts = self.no_counts, *(counts for _, counts in self.columns)
        return place_of(self.no_counts).xp.concat([part.T for part in parts], axis=1).T

    def values(self, entries: np.ndarray) -> np.ndarray:
        """Return some entries' values as Python objects, with None for missing."""
        result = np.empty(len(entries), object)
        for levels, at in self._by_attribute(entries):
            result[at] = objects(levels.values.take(self.codes[entries[at]]).to_pylist())
        return result

    def text(self, entries: np.ndarray) -> pa.Array:
        pieces, order = [pa.array([], pa.large_string())], [np.zeros(0, int)]
        for levels, at in self._by_attribute(entries):
            pieces.append(levels.text(self.codes[entries[at]]))
            order.append(at)
        return pa.concat_arrays(pieces).take(np.argsort(np.concatenate(order)))

    def _by_attribute(self, entries: np.ndarray) -> Iterator[tuple[Levels, np.ndarray]]:
        owners = self.attributes[entries]
        order = np.argsort(owners, kind="stable")
        for at in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
            if len(at):
                yield self.levels[owners[at[0]]], at


def _counts_by_level(keys: Keys, counts: Array) -> Iterator[Array]:
    """Yield each column's counts. With many classes, one pass serves several narrow columns."""
    place, layout, kernels, whole = place_of(counts), keys.layout, keys.kernels, keys.words
    xp, ends, start, loaded = place.xp, layout.offsets + layout.widths, 0, -1
    while start < len(keys.names):
        offset, stop = int(layout.offsets[start]), start + 1
        if (word := offset // WORD_BITS) != loaded and layout.words > 1:
            # Each word is gathered from the rows once, and stands in for all the others.
            line = xp.asarray(whole[:, word : word + 1], copy=True)
            keys, loaded = replace(keys, words=xp.broadcast_to(line, whole.shape)), word
        if len(keys) >= BUNDLE_FROM_CLASSES:
            bits = min(BUNDLE_BITS, int(len(keys) / CLASSES_FOR_EACH_PATTERN).bit_length())
            limit = min(offset + bits, offset + WORD_BITS - offset % WORD_BITS)
            stop = max(stop, int(np.searchsorted(ends, limit, side="right")))
        bundle, summed = keys, counts
        if stop > start + 1:
            width = int(ends[stop - 1]) - offset
            labels = xp.astype(keys.bits(offset, width), xp.int32)
            summed = Indicator(labels, 2**width, kernels).T @ counts
            # Every pattern of the bundle's bits, where they stand in a key.
            patterns = (xp.astype(place.arange(2**width), xp.uint64) << offset % WORD_BITS)[:, None]
            bundle = replace(keys, words=xp.broadcast_to(patterns, (2**width, layout.words)))
        for column in range(start, stop):
            size = 2 ** int(layout.widths[column])
            yield Indicator(bundle.codes(column), size, kernels).T @ summed
        start = stop
