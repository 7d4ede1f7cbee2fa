"""Counts by the value of each single attribute, from the counts by class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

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
BUNDLE_FROM_CLASSES = 2**16


@dataclass(frozen=True)
class Margins:
    """An entry for each value that occurs, by attribute and then in the order that levels show."""

    names: tuple[str, ...]
    levels: tuple[Levels, ...]  # of each attribute
    attributes: np.ndarray
    codes: np.ndarray
    counts: Array  # entries × combinations of decisions

    @classmethod
    def of(cls, tally: Tally) -> "Margins":
        place, levels = place_of(tally.counts), tally.classes.levels
        xp = place.xp
        bound = place.binding()

        def occurring(column: tuple[Levels, Array]) -> tuple[np.ndarray, Array]:
            with bound():
                shown = column[0].in_order(np.flatnonzero(to_host(row_sums(column[1]) > 0)))
                return shown, xp.take(column[1].T, place.put(shown), axis=1).T

        columns = zip(levels, _counts_by_level(tally.classes, tally.counts), strict=True)
        attributes, codes, counts = [np.zeros(0, int)], [np.zeros(0, int)], [tally.counts[:0, :]]
        for column, (shown, found) in enumerate(
            ordered_map(occurring, columns, threads_for(levels))
        ):
            attributes.append(np.full(len(shown), column))
            codes.append(shown)
            counts.append(found)
        return cls(
            tally.classes.names,
            levels,
            np.concatenate(attributes),
            np.concatenate(codes),
            xp.concat([found.T for found in counts], axis=1).T,
        )

    @classmethod
    def joined(cls, singles: Sequence["Margins"]) -> "Margins":
        """Join those of one attribute each, whose decisions are in the same order."""
        place = place_of(singles[0].counts)
        return cls(
            tuple(one.names[0] for one in singles),
            tuple(one.levels[0] for one in singles),
            np.repeat(np.arange(len(singles)), [len(one.codes) for one in singles]),
            np.concatenate([one.codes for one in singles]),
            place.xp.concat([one.counts for one in singles]),
        )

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
            limit = min(offset + BUNDLE_BITS, offset + WORD_BITS - offset % WORD_BITS)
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
