"""Counting a block's classes, and adding such counts up."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuctx.backend import Array, Place, place_of, to_host
from gpuctx.context.block import Block
from gpuctx.context.compact import PackedColumns
from gpuctx.context.keys import Keys, Unpacked, concatenate
from gpuctx.context.outcomes import check_decisions, joint_values
from gpuctx.context.weights import check_total
from gpuctx.summaries.indicator import Indicator, check_count_cells, column_sums

SAMPLED_ROWS = 2**13


@dataclass(frozen=True, eq=False, repr=False)
class Tally:
    """Classes in order of first appearance, counted by each combination of decisions."""

    classes: Keys
    first_rows: Array
    decisions: Keys  # on the host
    counts: Array  # classes × combinations, int64
    totals: np.ndarray  # of each combination
    is_grouped: bool = True  # if not, some classes may still be equal

    def at(self, place: Place) -> "Tally":
        return replace(
            self,
            classes=self.classes.at(place),
            first_rows=place.put(self.first_rows),
            counts=place.put(self.counts),
        )

    @property
    def nbytes(self) -> int:
        cells = len(self.classes) * (self.classes.layout.words + 1 + len(self.decisions))
        return 8 * cells + sum(
            int(levels.values.nbytes) for levels in set(self.classes.levels) if len(levels) > 256
        )


def tally_block(block: Block, will_merge: bool = False) -> Tally:
    joint, decided = joint_values(block)
    keys, labels, first_rows, is_grouped = _classes(block, will_merge)
    weights = None if block.weights is None else block.kept(block.weights)

    classes = Indicator(labels, len(keys), block.kernels)
    outcomes = Indicator(decided, len(joint), block.kernels, weights)
    counts = classes.T @ outcomes

    totals = to_host(column_sums(counts))
    occurring = np.flatnonzero(totals)
    if len(occurring) < len(joint):
        joint = joint.take(occurring)
        counts = block.place.xp.take(counts.T, block.place.put(occurring), axis=0).T
    return Tally(keys, block.row_numbers(first_rows), joint, counts, totals[occurring], is_grouped)


def _classes(block: Block, will_merge: bool) -> tuple[Keys, Array, Array, bool]:
    """Return what `Keys.distinct` does, and whether the keys are then distinct."""
    place, only = block.place, block.attributes[0] if len(block.attributes) == 1 else None
    if isinstance(only, PackedColumns):  # only the distinct rows need be unpacked
        words = only.words(block.kernels, place)
        labels, first_rows = block.kernels.group(block.kept(words))
        chosen = block.source.put(block.row_numbers(first_rows) - block.start)
        few = replace(only, matrix=block.source.xp.take(only.matrix, chosen, axis=0))
        keys = Unpacked.encode([few], few.length, block.kernels).packed(block.kernels, place)
        return keys, labels, first_rows, True
    rows = Unpacked.encode(block.attributes, block.length, block.kernels)
    if block.counted is None and (found := block.kernels.pack_and_group(rows.fields, rows.shape)):
        return rows.keys(found[0]), *found[1:], True
    keys = block.packed(rows)
    if will_merge and _hardly_repeats(keys, block):
        # Grouping would shrink nothing, and the merge must do it again anyway.
        first_rows = place.arange(len(keys))
        return keys, place.xp.astype(first_rows, place.xp.int32), first_rows, False
    return *keys.distinct(block.kernels), True


def _hardly_repeats(keys: Keys, block: Block) -> bool:
    """Whether a sample is all distinct. It would not be, were the rows of a block there twice."""
    if len(keys) < 32 * SAMPLED_ROWS:
        return False
    sample = keys.take(block.place.put(_sampled_rows(len(keys), SAMPLED_ROWS)))
    return len(sample.distinct(block.kernels)[0]) == SAMPLED_ROWS


@functools.lru_cache(maxsize=8)
def _sampled_rows(rows: int, size: int) -> np.ndarray:
    return np.random.default_rng(0).choice(rows, size, replace=False, shuffle=False)


def merge_tallies(parts: Sequence[Tally]) -> Tally:
    """Add up tallies whose rows follow one another."""
    place = place_of(parts[0].counts)
    xp = place.xp
    joint, renumbered, _ = concatenate([part.decisions for part in parts]).distinct()
    check_decisions(joint)
    check_count_cells(sum(len(part.classes) for part in parts), len(joint))
    edges = np.cumsum([len(part.decisions) for part in parts[:-1]])
    aligned, totals = [], np.zeros(len(joint), np.int64)
    for part, targets in zip(parts, np.split(renumbered, edges), strict=True):
        totals[targets] += part.totals
        columns = part.counts.T
        if not np.array_equal(targets, np.arange(len(joint))):
            sources = np.full(len(joint), len(targets))
            sources[targets] = np.arange(len(targets))
            padded = xp.concat([columns, xp.zeros_like(columns[:1, :])])
            columns = xp.take(padded, place.put(sources), axis=0)
        aligned.append(columns)
    check_total(int(totals.sum()))
    classes = concatenate([part.classes for part in parts])
    first_rows = xp.concat([part.first_rows for part in parts])
    return regrouped(Tally(classes, first_rows, joint, xp.concat(aligned, axis=1).T, totals))


def regrouped(tally: Tally) -> Tally:
    """Join the classes that have equal keys."""
    keys, labels, firsts = tally.classes.distinct()
    if len(keys) == len(tally.classes):
        return replace(tally, is_grouped=True)
    counts = Indicator(labels, len(keys), tally.classes.kernels).T @ tally.counts
    first_rows = place_of(counts).xp.take(tally.first_rows, firsts)
    return replace(tally, classes=keys, first_rows=first_rows, counts=counts, is_grouped=True)
