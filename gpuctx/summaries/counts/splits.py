"""Dividing a partition's objects, and ordering its decisions alike for any block size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuctx.encoding.keys import Keys, layout_of
from gpuctx.encoding.levels import truth_levels
from gpuctx.runtime.backend import Array, to_hosts
from gpuctx.summaries.counts.indicator import Indicator, column_sums, row_sums
from gpuctx.summaries.counts.partition import Partition


def by_decisions(classes: Partition, decisions: Sequence[int]) -> Partition:
    """Return the counts by some of the decisions alone, with their values in the order shown."""
    if not decisions:
        return classes
    tally, place = classes.tally, classes.place
    joint, labels, _ = tally.decisions.project(decisions).distinct()
    ranks = []
    for column, levels in enumerate(joint.levels):
        rank = np.argsort(levels.in_order(np.arange(len(levels))))
        ranks.append(rank[joint.codes(column)])
    order = np.lexsort(ranks[::-1])
    targets, counts = np.argsort(order)[labels].astype(np.int32), tally.counts
    if not np.array_equal(targets, np.arange(len(targets))):
        counts = (Indicator(place.put(targets), len(joint), tally.keys.kernels).T @ counts.T).T
    totals = np.zeros(len(joint), np.int64)
    np.add.at(totals, targets, tally.totals)
    return replace(
        classes, tally=replace(tally, decisions=joint.take(order), counts=counts, totals=totals)
    )


def by_outcome(classes: Partition, outcome: int) -> Partition:
    """Return the counts by whether one outcome holds."""
    tally = classes.tally
    hits = classes.hits(tally.counts, [outcome])[:, 0]
    counts = classes.place.xp.stack([row_sums(tally.counts) - hits, hits]).T
    words = np.arange(2, dtype=np.uint64)[:, None]
    decision = Keys(classes.decisions[:1], (truth_levels(False),), layout_of((1,)), words)
    (positives,) = classes.positives([outcome])
    totals = np.array([classes.count - positives, positives])
    return replace(classes, tally=replace(tally, decisions=decision, counts=counts, totals=totals))


def divided(classes: Partition, taken: Array) -> tuple[Partition, Partition]:
    """Return the objects that remain, and those whose counts are `taken`. Neither may be none.

    Both keep every decision value, so that their outcomes match.
    """
    return _with_counts(classes, classes.tally.counts - taken), _with_counts(classes, taken)


def _with_counts(classes: Partition, counts: Array) -> Partition:
    xp, tally = classes.place.xp, classes.tally
    kept = xp.nonzero(row_sums(counts))[0]
    counts = xp.take(counts.T, kept, axis=1).T
    part = replace(
        tally,
        keys=tally.keys.take(kept),
        first_rows=xp.take(tally.first_rows, kept),
        counts=counts,
        totals=column_sums(counts),
    )
    return replace(classes, tally=part, left_out=0)


def drawn_counts(classes: Partition, share: float) -> Array:
    """Draw each object with this chance, by a seeded generator. A weighted row is many objects."""
    place, generator = classes.place, np.random.default_rng(0)
    xp, cells = place.xp, place.xp.reshape(classes.tally.counts.T, (-1,))
    drawn, is_single, is_several = xp.zeros_like(cells), cells == 1, cells > 1
    # Only the counts above 1 need come to the host.
    singles, several = to_hosts(xp.count_nonzero(is_single), cells[is_several])
    drawn[is_single] = xp.astype(place.put(generator.random(int(singles)) < share), xp.int64)
    drawn[is_several] = place.put(generator.binomial(several, share))
    return xp.reshape(drawn, (-1, len(classes))).T
