"""The exact search for the most informative conjunctions of attribute values.

It goes length by length, joining conjunctions that differ only in their last value. One is dropped
when even its hits with no misses would not be among the best.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpuctx.bayes.ratios import Contingency, information
from gpuctx.conditions.bitsets import Bitsets, Positions, value_tests
from gpuctx.errors import InputError
from gpuctx.limits import MOST_BYTES, MOST_WORK
from gpuctx.runtime.backend import HOST, Array, namespace, to_host
from gpuctx.summaries.counts.indicator import row_sums
from gpuctx.summaries.counts.partition import Partition

FORECAST_FROM_WORK = 2**32
WORK_FOR_EACH_RULE = 2**10  # what it costs to list and score one, in the same words
WORK_FOR_EACH_CLASS = 2**9  # and to group one by two attributes
BYTES_FOR_EACH_RULE = 128
BATCH_RULES = 2**16
SAMPLED_RULES = 2**14
NO_VALUE = -1


@dataclass(frozen=True)
class Conjunctions:
    """Values are entries of the partition's margins. Hits are objects on the side sought."""

    values: np.ndarray  # a row for each
    hits: np.ndarray
    misses: np.ndarray

    def __len__(self) -> int:
        return len(self.hits)

    def __getitem__(self, rows: np.ndarray | slice) -> "Conjunctions":
        return Conjunctions(self.values[rows], self.hits[rows], self.misses[rows])

    @property
    def length(self) -> int:
        return int(self.values.shape[1])

    @property
    def shares(self) -> np.ndarray:
        return np.asarray(self.hits / (self.hits + self.misses).clip(1))

    @classmethod
    def joined(cls, parts: list["Conjunctions"]) -> "Conjunctions":
        columns = zip(*((part.values, part.hits, part.misses) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def followers(self) -> np.ndarray:
        """Return how many of the rows straight after each differ from it only in the last value."""
        heads = self.values[:, :-1]
        ends = np.append(np.flatnonzero((heads[1:] != heads[:-1]).any(axis=1)) + 1, len(self))
        return np.asarray(np.repeat(ends, np.diff(ends, prepend=0)) - np.arange(1, len(self) + 1))


def _compared(
    joined: Conjunctions, left: Conjunctions, right: Conjunctions
) -> tuple[Conjunctions, np.ndarray]:
    """Return the joins that are of any use, and which of those beat both their parts."""
    # A value that removes no miss can be left out of this rule, and of any that grows from it.
    useful = joined.misses < np.minimum(left.misses, right.misses)
    return joined[useful], (joined.shares > np.maximum(left.shares, right.shares))[useful]


class Search:
    """The best conjunctions so far that raise, or lower, an outcome's probability."""

    def __init__(
        self, classes: Partition, outcome: int, lower: bool, longest: int, support: int, top: int
    ) -> None:
        self.classes, self.outcome, self.lower = classes, outcome, lower
        self.longest, self.least_support, self.top = longest, support, top
        (self.sought,) = classes.positives([outcome])
        self.sought = classes.count - self.sought if lower else self.sought
        none = np.zeros(0, np.int64)
        self.best = Conjunctions(np.zeros((0, longest), np.int32), none, none)
        self.floor = 0.0  # the information that it takes to be among the best
        self.objects: Bitsets | None = None
        self.line_of = np.zeros(len(classes.margins.codes), np.int32)

    def run(
        self, patience: float = math.inf, commonest: float = 1, shared: Positions | None = None
    ) -> int:
        """Search, and return the length reached: less than asked if the next is past `patience`.

        A value that over the share `commonest` of the objects have is joined with no other.
        Several searches may share the positions of the partition's counts.
        """
        if self.sought in (0, self.classes.count):
            return self.longest
        hits, misses = self._sides(self.classes.margins.counts).T
        level = Conjunctions(np.arange(len(hits), dtype=np.int32)[:, None], hits, misses)
        joinable = hits + misses <= commonest * self.classes.count
        self._offer(level[level.shares > self.sought / self.classes.count])
        level = self._promising(level[(misses < self.classes.count - self.sought) & joinable])
        # The rarest come first, so those with the most followers are the soonest dropped.
        level = level[np.argsort(level.hits, kind="stable")]
        if self.longest == 1 or len(level) < 2:
            return self.longest
        if shared is None:
            positions = Positions.of(self._sides(self.classes.tally.counts))
        else:
            positions = shared.summed(self._sides(np.eye(shared.columns, dtype=int))[:, 1], 2)
        while level.length < self.longest and (count := int(level.followers().sum())):
            work = count * (positions.words + WORK_FOR_EACH_RULE)
            by_grouping = self._grouping_work(level)
            if min(work, by_grouping) > patience:
                return level.length
            if by_grouping < work:
                self._check(by_grouping, 0)
                level = self._occurring_pairs(level)
                continue
            if self.objects is None:
                values = np.unique(level.values)
                self._check(work, 8 * len(values) * positions.words)
                self._lay_out(positions, values)
            self.kernels = positions.kernels(count)
            if work > FORECAST_FROM_WORK:
                self._forecast(level, positions.words + WORK_FOR_EACH_RULE)
            level = self._promising(Conjunctions.joined(list(self._longer(level))))
        return self.longest

    def _sides(self, counts: Array) -> Array:
        holding = self.classes.hits(counts, [self.outcome])[:, 0]
        sides = [holding, row_sums(counts) - holding]
        return namespace(counts).stack(sides[::-1] if self.lower else sides).T

    def _lay_out(self, positions: Positions, values: np.ndarray) -> None:
        keys, margins = self.classes.tally.classes, self.classes.margins
        tests = value_tests(keys, margins.attributes[values], margins.codes[values])
        self.objects = positions.bitsets(keys.words, tests, positions.kernels(64 * len(values)))
        self.line_of[values] = np.arange(len(values))

    def _counted(self, values: np.ndarray) -> Conjunctions:
        assert self.objects is not None
        put, counts = self.classes.place.put, np.zeros((0, 2), np.int64)
        if len(values):
            starts = put(np.arange(len(values) + 1) * values.shape[1])
            members = put(self.line_of[values.reshape(-1)])
            found, xp = self.objects.cover(members, starts, self.kernels), self.classes.place.xp
            if self.classes.place != HOST and self.classes.count < 2**31:  # half the bytes will do
                found = xp.astype(found, xp.int32)
            counts = to_host(found).astype(np.int64, copy=False)
        return Conjunctions(values, counts[:, 0], counts[:, 1])

    def _information(self, some: Conjunctions) -> np.ndarray:
        support, hits = (some.hits + some.misses).astype(float), some.hits.astype(float)
        table = Contingency(support, hits, float(self.sought), float(self.classes.count))
        return np.asarray(information(table))

    def _can_improve(self, some: Conjunctions) -> np.ndarray:
        bound = some.hits * -math.log1p(self.sought / self.classes.count - 1) * (1 + 1e-6)
        large = some.hits + some.misses > self.least_support
        return np.asarray((some.hits > 0) & (some.misses > 0) & large & (bound >= self.floor))

    def _promising(self, some: Conjunctions) -> Conjunctions:
        return some[self._can_improve(some)]

    def _longer(self, level: Conjunctions) -> Iterator[Conjunctions]:
        """Offer every conjunction that is one value longer, and yield those that may grow again."""
        followers = level.followers()
        raised = level.shares > self.sought / self.classes.count
        # The best go first, so that the floor rises soon.
        order = np.argsort(-self._information(level) * raised, kind="stable")
        batches = np.cumsum(followers[order]) // BATCH_RULES
        for batch in np.split(order, np.flatnonzero(np.diff(batches)) + 1):
            longer, better = self._extended(level, batch, followers)
            self._offer(longer[better])
            yield self._promising(longer) if longer.length < self.longest else longer[:0]

    def _extended(
        self, level: Conjunctions, some: np.ndarray, followers: np.ndarray
    ) -> tuple[Conjunctions, np.ndarray]:
        """Join some rows to their followers, and return what `_compared` does."""
        some = some[self._can_improve(level[some])]
        counts, owners = followers[some], self.classes.margins.attributes
        lefts = np.repeat(some, counts)
        rights = np.arange(len(lefts)) + np.repeat(some + 1 - np.cumsum(counts) + counts, counts)
        left, right = level[lefts], level[rights]
        wanted = self._can_improve(right) & (
            owners[left.values[:, -1]] != owners[right.values[:, -1]]
        )
        left, right = left[wanted], right[wanted]
        longer = self._counted(np.column_stack([left.values, right.values[:, -1]]))
        return _compared(longer, left, right)

    def _grouping_work(self, level: Conjunctions) -> float:
        if level.length > 1:
            return math.inf
        columns = len(np.unique(self.classes.margins.attributes[level.values]))
        return math.comb(columns, 2) * (len(self.classes) + 2**14) * WORK_FOR_EACH_CLASS

    def _occurring_pairs(self, level: Conjunctions) -> Conjunctions:
        """Do as `_longer` does for single values, where so many make most of their pairs empty."""
        margins = self.classes.margins
        found = [Conjunctions(np.zeros((0, 2), np.int32), level.hits[:0], level.misses[:0])]
        owners, codes = margins.attributes[level.values[:, 0]], margins.codes[level.values[:, 0]]
        rank_of = {
            column: np.full(len(margins.levels[column]), -1)
            for column in np.unique(owners).tolist()
        }
        for column, ranks in rank_of.items():
            ranks[codes[owners == column]] = np.flatnonzero(owners == column)
        for pair in itertools.combinations(rank_of, 2):
            tally = self.classes.select([self.classes.attributes[at] for at in pair]).tally
            ranks = np.sort(
                [rank_of[c][to_host(tally.classes.codes(at))] for at, c in enumerate(pair)], axis=0
            ).T
            hits, misses = to_host(self._sides(tally.counts)).T
            some = Conjunctions(ranks, hits, misses)[
                (ranks[:, 0] >= 0) & (hits + misses >= self.least_support)
            ]
            some, better = _compared(some, level[some.values[:, 0]], level[some.values[:, 1]])
            self._offer(replace(some, values=level.values[some.values, 0])[better])
            found.append(self._promising(some))
        pairs = self._promising(Conjunctions.joined(found))
        pairs = pairs[np.lexsort(pairs.values.T[::-1])]
        return replace(pairs, values=level.values[pairs.values, 0])

    def _offer(self, some: Conjunctions) -> None:
        some = some[some.hits + some.misses >= self.least_support]
        some = some[some.shares > self.sought / self.classes.count]
        scores = self._information(some)
        order = np.flatnonzero(scores >= self.floor)
        order = order[np.argsort(-scores[order])]
        for start in range(0, len(order), step := 2 * self.top + 256):
            if scores[order[start]] < self.floor:
                break
            found = self._unmatched(some[order[start : start + step]])
            values = np.full((len(found), self.longest), NO_VALUE, np.int32)
            values[:, : found.length] = np.sort(found.values, axis=1)
            best = Conjunctions.joined([self.best, Conjunctions(values, found.hits, found.misses)])
            merits, lengths = self._information(best), (best.values != NO_VALUE).sum(axis=1)
            ranking = np.lexsort([*best.values.T[::-1], lengths, -merits])[: self.top]
            self.best = best[ranking]
            self.floor = float(merits[ranking[-1]]) if len(ranking) == self.top else 0.0

    def _unmatched(self, some: Conjunctions) -> Conjunctions:
        """Return those that no shorter rule among their own values does as well as."""
        for size in range(some.length - 1, 0, -1) if some.length > 2 else ():
            subsets = np.array(list(itertools.combinations(range(some.length), size)))
            parts = self._counted(some.values[:, subsets].reshape(-1, size))
            some = some[some.shares > parts.shares.reshape(-1, len(subsets)).max(axis=1)]
        return some

    def _forecast(self, level: Conjunctions, cost: int) -> None:
        """Refuse now if the rest of the search, going by a sample of it, is too large."""
        generator, scale, work = np.random.default_rng(0), 1.0, 0.0
        while count := int((followers := level.followers()).sum()):
            work += scale * count * cost
            self._check(work, scale * len(level) * BYTES_FOR_EACH_RULE)
            if level.length + 1 == self.longest:
                return
            size = min(len(level), max(32, len(level) * SAMPLED_RULES // count))
            some = generator.choice(len(level), size, replace=False)
            scale *= count / max(1, followers[some].sum())
            level = self._promising(self._extended(level, some, followers)[0])

    def _check(self, work: float, memory: float) -> None:
        if work > MOST_WORK or memory > MOST_BYTES:
            raise InputError(
                f"this search for rules would take at least {work:.1e} comparisons of 64 objects "
                f"and {memory / 2**30:.1f} GiB, and the limits are {MOST_WORK:.1e} and "
                f"{MOST_BYTES >> 30} GiB; lower max_length or top, raise min_support, or select "
                "fewer attributes"
            )
