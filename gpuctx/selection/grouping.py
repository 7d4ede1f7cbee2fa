"""Classes grouped by the attributes chosen so far."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuctx.backend import Array, Place, place_of
from gpuctx.context.keys import Keys
from gpuctx.kernels import WORD_BITS, Grouped, Kernels, choose
from gpuctx.summaries.indicator import Indicator, row_sums
from gpuctx.summaries.partition import Partition

DENSE_CELLS = 2**16
PASS_CELLS = 2**21


def conditional_entropy(counts: Array) -> float:
    """Return N · H(column | row) of a matrix of counts, in nats."""
    xp = place_of(counts).xp
    sizes, own = xp.astype(row_sums(counts)[:, None], xp.float64), xp.astype(counts, xp.float64)
    return float(xp.sum(own * xp.log(xp.where(own > 0, sizes, 1.0) / xp.where(own > 0, own, 1.0))))


@dataclass(frozen=True, eq=False)
class Grouping:
    """A row for each class and decision value that occur together, each in a group.

    With no decision there is a row for each class, and its class stands in for its decision.
    """

    keys: Keys
    classes: Array  # each row's, in the partition
    values: Array | None
    size: int  # of the decision, in values
    weights: Array
    labels: Array
    firsts: Array  # a row of each group
    kernels: Kernels

    @classmethod
    def of(cls, partition: Partition) -> "Grouping":
        """Return a partition's classes, all in one group."""
        place, tally = partition.place, partition.tally
        xp, length = place.xp, len(partition)
        counts = xp.reshape(tally.counts.T, (-1,))
        cells = xp.nonzero(counts > 0)[0]
        values = cells // length
        classes = cells - values * length
        return cls(
            tally.classes.take(classes),
            classes,
            xp.astype(values, xp.int32) if partition.decisions else None,
            len(tally.decisions),
            xp.take(counts, cells),
            place.zeros(cells.shape[0], xp.int32),
            place.arange(1),
            choose(place, length, len(partition.attributes)),
        )

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def place(self) -> Place:
        return place_of(self.weights)

    @property
    def groups(self) -> int:
        return int(self.firsts.shape[0])

    def by(self, columns: Sequence[int]) -> "Grouping":
        """Group afresh, by these columns alone."""
        layout, mask = self.keys.layout, [0] * self.keys.layout.words
        for column in columns:
            word, shift = divmod(int(layout.offsets[column]), WORD_BITS)
            mask[word] |= ((1 << int(layout.widths[column])) - 1) << shift
        used = [word for word, bits in enumerate(mask) if bits] or [0]
        masks = self.place.put(np.array(mask, np.uint64))
        if len(used) > len(mask) // 2:
            return self._regrouped(self.keys.words & masks)
        words = [self.keys.words[:, word] & masks[word] for word in used]
        return self._regrouped(self.place.xp.stack(words, axis=1))

    def split(self, column: int) -> "Grouping":
        """Split each group by a column."""
        return self._regrouped(self._cells(column)[:, None])

    def take(self, rows: Array) -> "Grouping":
        """Return some of the rows, of which there must be at least one, grouped as they were."""
        xp = self.place.xp
        fewer = replace(
            self,
            keys=self.keys.take(rows),
            classes=xp.take(self.classes, rows),
            values=None if self.values is None else xp.take(self.values, rows),
            weights=xp.take(self.weights, rows),
        )
        return fewer._regrouped(xp.astype(xp.take(self.labels, rows), xp.uint64)[:, None])

    def strays(self, marks: Array) -> Array:
        """Return where a row's mark differs from that of its group's first row."""
        xp = self.place.xp
        return marks != xp.take(xp.take(marks, self.firsts), self.labels)

    def mixed(self, marks: Array) -> Array:
        """Return the numbers of the rows whose groups hold more than one mark."""
        xp = self.place.xp
        strays = xp.astype(self.strays(marks), xp.uint8)
        counts = Indicator(self.labels, self.groups, self.kernels).T @ Indicator(
            strays, 2, self.kernels
        )
        return xp.nonzero(xp.take(counts[:, 1] > 0, self.labels))[0]

    @property
    def decided(self) -> Array:
        """Each row's decision."""
        return self.classes if self.values is None else self.values

    def consistent(self) -> int:
        """Return the number of objects in groups that have one decision."""
        xp = self.place.xp
        return int(xp.sum(self.weights) - xp.sum(xp.take(self.weights, self.mixed(self.decided))))

    def counts(self, column: int | None = None) -> Array:
        """Return the counts by group, or by group and column, and decision. Some rows may be 0."""
        labels, groups = self.labels, self.groups
        if column is not None:
            groups <<= int(self.keys.layout.widths[column])
            if groups * self.size > max(len(self), DENSE_CELLS):
                return self.split(column).counts()
            labels = self.place.xp.astype(self._cells(column), self.place.xp.int32)
        decided = Indicator(self.values, self.size, self.kernels, self.weights)
        return Indicator(labels, groups, self.kernels).T @ decided

    def entropy(self) -> float:
        """Return N · H(decision | group), in nats."""
        if self.values is not None:
            return conditional_entropy(self.counts())
        xp = self.place.xp
        sizes = xp.astype(xp.take(self.counts()[:, 0], self.labels), xp.float64)
        own = xp.astype(self.weights, xp.float64)
        return float(xp.sum(own * xp.log(sizes / own)))

    def each_counts(self, columns: Sequence[int]) -> Iterator[Array]:
        """Yield `counts(column)` for each. Runs of columns with few cells share one pass."""
        layout, chosen = self.keys.layout, np.asarray(columns, np.int64)
        cells = self.groups * self.size << layout.widths[chosen]
        for few, run in itertools.groupby(range(len(chosen)), lambda at: cells[at] <= DENSE_CELLS):
            if not few:
                yield from (self.counts(columns[at]) for at in run)
                continue
            some = np.fromiter(run, np.int64)
            for batch in np.split(
                chosen[some], np.flatnonzero(np.diff(np.cumsum(cells[some]) // PASS_CELLS)) + 1
            ):
                yield from self.kernels.tally_fields(
                    self._grouped, layout.offsets[batch], layout.widths[batch]
                )

    def entropies(self, columns: Sequence[int]) -> np.ndarray:
        """Return what `entropy` would be after a split by each column, from one pass."""
        chosen, layout = np.asarray(columns, np.int64), self.keys.layout
        return self.kernels.entropies(self._grouped, layout.offsets[chosen], layout.widths[chosen])

    @property
    def _grouped(self) -> Grouped:
        return Grouped(
            self.keys.words, self.labels, self.groups, self.values, self.size, self.weights
        )

    def _cells(self, column: int) -> Array:
        xp, layout = self.place.xp, self.keys.layout
        width = int(layout.widths[column])
        codes = self.keys.bits(int(layout.offsets[column]), width)
        return codes if self.groups == 1 else (xp.astype(self.labels, xp.uint64) << width) | codes

    def _regrouped(self, words: Array) -> "Grouping":
        labels, firsts = self.kernels.group(words)
        return replace(self, labels=labels, firsts=firsts)
