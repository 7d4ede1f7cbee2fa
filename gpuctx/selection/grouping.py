"""Classes grouped by the attributes chosen so far."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuctx.encoding.keys import Keys
from gpuctx.kernels import WORD_BITS, Grouped, Kernels, choose
from gpuctx.kernels.interface import Mixed
from gpuctx.kernels.portable import entropy
from gpuctx.runtime.backend import Array, Place, namespace, place_of
from gpuctx.selection.scores import Scorer
from gpuctx.summaries.counts.indicator import Indicator, column_sums
from gpuctx.summaries.counts.partition import Partition
from gpuctx.summaries.placing import summary_place

DENSE_CELLS = 2**16
PASS_CELLS = 2**21


def _cells(words: Array, labels: Array, shift: Array, mask: Array, width: Array) -> Array:
    xp = namespace(words)
    return (xp.astype(labels, xp.uint64) << width) | ((words >> shift) & mask)


@dataclass(frozen=True, eq=False)
class Grouping:
    """A row for each class and decision value that occur together, each in a group.

    With no decision there is a row for each class, and its class stands in for its decision.
    """

    keys: Keys
    marks: Array  # int32: what a group should not mix. At first, each row's class
    values: Array | None
    size: int  # of the decision, in values
    weights: Array
    labels: Array
    firsts: Array  # a row of each group
    kernels: Kernels
    known_totals: np.ndarray | None = None

    @classmethod
    def of(cls, partition: Partition) -> "Grouping":
        """Return a partition's classes, all in one group."""
        place, tally = partition.place, partition.tally
        classes, values, weights = tally.cells()
        return cls(
            tally.keys.numbered.take(classes),
            place.xp.astype(classes, place.xp.int32),
            values if partition.decisions else None,
            len(tally.decisions),
            weights,
            place.zeros(classes.shape[0], place.xp.int32),
            place.arange(1),
            choose(place, len(partition), len(partition.attributes)),
            tally.totals,
        )

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def place(self) -> Place:
        return place_of(self.weights)

    @property
    def groups(self) -> int:
        return int(self.firsts.shape[0])

    @property
    def totals(self) -> np.ndarray:
        """The number of objects with each decision value."""
        return column_sums(self.counts()) if self.known_totals is None else self.known_totals

    @property
    def scorer(self) -> Scorer:
        return Scorer.of(self.totals[None, :])

    @property
    def decided(self) -> Array:
        """Each row's decision."""
        return self.marks if self.values is None else self.values

    def by(self, columns: Sequence[int]) -> "Grouping":
        """Group afresh, by these columns alone."""
        return self._regrouped(self._masked(columns))

    def split(self, column: int) -> "Grouping":
        """Split each group by a column."""
        return self._regrouped(self._cells(column)[:, None])

    def mixed_by(self, columns: Sequence[int]) -> Mixed:
        """Return the rows whose groups, by these columns alone, hold more than one mark."""
        return self.kernels.mixed(self._masked(columns), self.marks)

    def mixed(self, column: int | None = None) -> Mixed:
        """Return the rows whose groups, after any split by a column, hold more than one mark."""
        xp = self.place.xp
        cells = xp.astype(self.labels, xp.uint64) if column is None else self._cells(column)
        return self.kernels.mixed(cells[:, None], self.marks)

    def narrowed(self, mixed: Mixed) -> "Grouping | None":
        """Return those rows in those groups, or None if there are none."""
        rows, labels, firsts = mixed
        if rows.shape[0] == len(self):
            return replace(self, labels=labels, firsts=firsts)
        return self._taken(rows, labels, firsts) if rows.shape[0] else None

    def take(self, rows: Array) -> "Grouping":
        """Return some of the rows, of which there must be at least one, grouped as they were."""
        fewer = self._taken(rows, self.place.xp.take(self.labels, rows), rows[:0])
        xp = fewer.place.xp
        return fewer._regrouped(xp.astype(fewer.labels, xp.uint64)[:, None])

    def consistent(self, columns: Sequence[int]) -> int:
        """Return the number of objects whose group, by these columns, has one decision."""
        xp, (rows, _, _) = self.place.xp, self.kernels.mixed(self._masked(columns), self.decided)
        return int(xp.sum(self.weights) - xp.sum(xp.take(self.weights, rows)))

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
        xp = self.place.xp
        if self.values is not None:
            return float(xp.sum(entropy(self.counts().T)))
        sizes = xp.astype(xp.take(self.counts()[:, 0], self.labels), xp.float64)
        own = xp.astype(self.weights, xp.float64)
        return float(xp.sum(own * xp.log(sizes / own)))

    def scores(self, columns: Sequence[int | None], scorer: Scorer) -> list[float]:
        """Return the score after a split by each column, and for None that of the groups."""
        if self.kernels.likelihoods is None:
            counts = self._each_counts([column for column in columns if column is not None])
            return [scorer.score(self.counts() if c is None else next(counts)) for c in columns]
        return list(map(scorer.at_best, self._likelihoods(columns, scorer.shifts)))

    def entropies_and_scores(
        self, columns: Sequence[int]
    ) -> tuple[np.ndarray, dict[int | None, float]]:
        """Return `entropies` and, where that spares a wait for a GPU at little cost, `scores`."""
        cells = self.groups * self.size * int((1 << self.keys.layout.widths[list(columns)]).sum())
        is_cheap = cells <= PASS_CELLS and self.known_totals is not None
        if self.kernels.likelihoods is None or self.values is None or not is_cheap:
            return self.entropies(columns), {}
        scorer, every = self.scorer, [None, *columns]
        found = self._likelihoods(every, np.vstack([np.zeros(self.size + 1), scorer.shifts]))
        return -found[1:, 0], dict(zip(every, map(scorer.at_best, found[:, 1:]), strict=True))

    def _likelihoods(self, columns: Sequence[int | None], shifts: np.ndarray) -> np.ndarray:
        assert self.kernels.likelihoods is not None
        layout = self.keys.layout
        fields = [(0, 0) if c is None else (layout.offsets[c], layout.widths[c]) for c in columns]
        offsets, widths = np.array(fields).T
        return self.kernels.likelihoods(self._grouped, offsets, widths, shifts)

    def _each_counts(self, columns: Sequence[int]) -> Iterator[Array]:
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

    def _masked(self, columns: Sequence[int]) -> Array:
        """Return words that are equal where the rows agree in these columns."""
        layout, mask = self.keys.layout, [0] * self.keys.layout.words
        for column in columns:
            word, shift = divmod(int(layout.offsets[column]), WORD_BITS)
            mask[word] |= ((1 << int(layout.widths[column])) - 1) << shift
        used = [word for word, bits in enumerate(mask) if bits] or [0]
        masks = self.place.put(np.array(mask, np.uint64))
        if len(used) > len(mask) // 2:
            return self.keys.words & masks
        return self.place.xp.stack([self.keys.words[:, at] & masks[at] for at in used], axis=1)

    def _cells(self, column: int) -> Array:
        """Return each row's group and its code in a column, as one word."""
        width = int(self.keys.layout.widths[column])
        word, shift = divmod(int(self.keys.layout.offsets[column]), WORD_BITS)
        sizes = self.place.put(np.array([shift, (1 << width) - 1, width], np.uint64))
        return self.kernels.fused(_cells)(
            self.keys.words[:, word], self.labels, sizes[0], sizes[1], sizes[2]
        )

    def _taken(self, rows: Array, labels: Array, firsts: Array) -> "Grouping":
        """Few enough rows move to the host."""
        columns = self.keys.words, self.marks, self.decided, self.weights
        taken = [self.place.xp.take(column, rows, axis=0) for column in columns]
        place = summary_place(self.place, rows.shape[0] * (8 * self.keys.layout.words + 20))
        words, marks, values, weights, labels, firsts = place.put_all(*taken, labels, firsts)
        kernels, keys = self.kernels, replace(self.keys, words=words)
        if place != self.place:
            kernels = choose(place, len(words), len(keys.names))
        values = None if self.values is None else values
        return Grouping(keys, marks, values, self.size, weights, labels, firsts, kernels)

    def _regrouped(self, words: Array) -> "Grouping":
        labels, firsts = self.kernels.group(words)
        return replace(self, labels=labels, firsts=firsts)
