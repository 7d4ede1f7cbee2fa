"""Counting a block's classes, and adding such counts up."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuctx.encoding.blocks import Block
from gpuctx.encoding.codes import encoded, with_levels
from gpuctx.encoding.columns import Coded, names_of
from gpuctx.encoding.compact import PackedColumns
from gpuctx.encoding.keys import Keys, Unpacked, concatenate
from gpuctx.encoding.outcomes import joined_decisions, joint_values
from gpuctx.encoding.weights import check_total
from gpuctx.runtime.backend import Array, Place, place_of
from gpuctx.summaries.counts.indicator import Indicator, check_count_cells, column_sums

SAMPLED_ROWS = 2**13


@dataclass(frozen=True, eq=False, repr=False)
class Tally:
    """Classes in order of first appearance, counted by each combination of decisions."""

    keys: Keys  # of the classes. Some columns may be raw
    first_rows: Array
    decisions: Keys  # on the host
    counts: Array  # classes × combinations, int64
    totals: np.ndarray  # of each combination
    is_grouped: bool = True  # if not, some classes may still be equal

    @property
    def classes(self) -> Keys:
        """The keys, with a code for every value."""
        return self.keys.with_levels

    def at(self, place: Place) -> "Tally":
        if place == place_of(self.counts):
            return self
        words, first_rows, counts = place.put_all(self.keys.words, self.first_rows, self.counts)
        keys = replace(self.keys, words=words)
        return replace(self, keys=keys, first_rows=first_rows, counts=counts)

    @property
    def nbytes(self) -> int:
        return self.array_bytes + sum(
            int(levels.values.nbytes) for levels in set(self.keys.levels) if len(levels) > 256
        )

    @property
    def array_bytes(self) -> int:
        return 8 * len(self.keys) * (self.keys.layout.words + 1 + len(self.decisions))

    def cells(self) -> tuple[Array, Array, Array]:
        """Return the class, the combination of decisions and the size of each count above 0."""
        xp, length = place_of(self.counts).xp, len(self.keys)
        counts = xp.reshape(self.counts.T, (-1,))
        cells = xp.nonzero(counts > 0)[0]
        values = cells // length
        return cells - values * length, xp.astype(values, xp.int32), xp.take(counts, cells)


def tally_block(block: Block, will_merge: bool = False) -> Tally:
    only = block.attributes[0] if len(block.attributes) == 1 else None
    if isinstance(only, PackedColumns):
        joint, decided = joint_values(block)
        keys, labels, first_rows, is_grouped = *_packed_classes(only, block), True
    else:
        width = len(names_of(block.attributes))
        coded = encoded([*block.attributes, *block.decisions], block.kernels)
        deciding = [
            replace(p, positions=p.positions - width) for p in coded if p.positions[0] >= width
        ]
        joint, decided = joint_values(block, deciding)
        describing = [part for part in coded if part.positions[0] < width]
        keys, labels, first_rows, is_grouped = _classes(describing, block, will_merge)
    weights = None if block.weights is None else block.kept(block.weights)

    classes = Indicator(labels, len(keys), block.kernels)
    outcomes = Indicator(decided, len(joint), block.kernels, weights)
    counts = classes.T @ outcomes

    totals = column_sums(counts)
    occurring = np.flatnonzero(totals)
    if len(occurring) < len(joint):
        joint = joint.take(occurring)
        counts = block.place.xp.take(counts.T, block.place.put(occurring), axis=0).T
    return Tally(keys, block.row_numbers(first_rows), joint, counts, totals[occurring], is_grouped)


def _packed_classes(bits: PackedColumns, block: Block) -> tuple[Keys, Array, Array]:
    """Return what `Keys.distinct` does. Only the distinct rows need be unpacked."""
    labels, first_rows = block.kernels.group(block.kept(bits.words(block.kernels, block.place)))
    chosen = block.encoded_at.put(block.row_numbers(first_rows) - block.start)
    few = replace(bits, matrix=block.encoded_at.xp.take(bits.matrix, chosen, axis=0))
    keys = Unpacked.encode([few], few.length, block.kernels).packed(block.kernels, block.place)
    return keys, labels, first_rows


def _classes(
    coded: Sequence[Coded], block: Block, will_merge: bool
) -> tuple[Keys, Array, Array, bool]:
    """Return what `Keys.distinct` does, and whether the keys are then distinct."""
    place, coded = block.place, with_levels(coded, block.kernels, leave_many=block.may_be_raw)
    rows = Unpacked.of(names_of(block.attributes), coded, block.length)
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
    joint, columns_of = joined_decisions([part.decisions for part in parts])
    check_count_cells(sum(len(part.keys) for part in parts), len(joint))
    aligned, totals = [], np.zeros(len(joint), np.int64)
    for part, targets in zip(parts, columns_of, strict=True):
        totals[targets] += part.totals
        columns = part.counts.T
        if not np.array_equal(targets, np.arange(len(joint))):
            sources = np.full(len(joint), len(targets))
            sources[targets] = np.arange(len(targets))
            padded = xp.concat([columns, xp.zeros_like(columns[:1, :])])
            columns = xp.take(padded, place.put(sources), axis=0)
        aligned.append(columns)
    check_total(int(totals.sum()))
    keys = concatenate([part.keys for part in parts])
    first_rows = xp.concat([part.first_rows for part in parts])
    return regrouped(Tally(keys, first_rows, joint, xp.concat(aligned, axis=1).T, totals))


def regrouped(tally: Tally) -> Tally:
    """Join the classes that have equal keys."""
    keys, labels, firsts = tally.keys.distinct()
    if len(keys) == len(tally.keys):
        return replace(tally, is_grouped=True)
    counts = Indicator(labels, len(keys), tally.keys.kernels).T @ tally.counts
    first_rows = place_of(counts).xp.take(tally.first_rows, firsts)
    return replace(tally, keys=keys, first_rows=first_rows, counts=counts, is_grouped=True)
