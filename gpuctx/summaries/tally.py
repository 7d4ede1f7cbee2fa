"""Counting a block's classes, and adding such counts up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuctx.backend import Array, place_of, to_host
from gpuctx.context.block import Block
from gpuctx.context.keys import Keys, concatenate
from gpuctx.context.outcomes import check_decisions, joint_values
from gpuctx.summaries.indicator import Indicator, check_count_cells, column_sums


@dataclass(frozen=True, eq=False, repr=False)
class Tally:
    """Classes in order of first appearance, counted by each combination of decisions."""

    classes: Keys
    first_rows: Array
    decisions: Keys  # on the host
    counts: Array  # classes × combinations, int64
    totals: np.ndarray  # of each combination


def tally_block(block: Block) -> Tally:
    joint, decided = joint_values(block)
    keys, labels, first_rows = block.keys(block.attributes).distinct(block.kernels)
    weights = None if block.weights is None else block.kept(block.weights)

    classes = Indicator(labels, len(keys), block.kernels)
    outcomes = Indicator(decided, len(joint), block.kernels, weights)
    counts = classes.T @ outcomes

    totals = to_host(column_sums(counts))
    occurring = np.flatnonzero(totals)
    if len(occurring) < len(joint):
        joint = joint.take(occurring)
        counts = block.place.xp.take(counts.T, block.place.put(occurring), axis=0).T
    return Tally(keys, block.row_numbers(first_rows), joint, counts, totals[occurring])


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
    classes = concatenate([part.classes for part in parts])
    first_rows = xp.concat([part.first_rows for part in parts])
    return regrouped(Tally(classes, first_rows, joint, xp.concat(aligned, axis=1).T, totals))


def regrouped(tally: Tally) -> Tally:
    """Join the classes that have equal keys."""
    keys, labels, firsts = tally.classes.distinct()
    if len(keys) == len(tally.classes):
        return tally
    counts = Indicator(labels, len(keys), tally.classes.kernels).T @ tally.counts
    first_rows = place_of(counts).xp.take(tally.first_rows, firsts)
    return replace(tally, classes=keys, first_rows=first_rows, counts=counts)
