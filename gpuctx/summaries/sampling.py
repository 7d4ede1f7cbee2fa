"""Seeded samples of rows. They go by row number, so no way of dividing the rows alters one."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuctx.context.rows import Rows
from gpuctx.encoding.blocks import Block
from gpuctx.encoding.columns import names_of
from gpuctx.errors import TooManyClassesError
from gpuctx.runtime.backend import Array, namespace, to_hosts
from gpuctx.summaries.counts.partition import Partition, partition_rows
from gpuctx.summaries.fold import Reduction, fold, folded
from gpuctx.summaries.moments.panels import number_panels, tiles

SCANNED_ROOM = 2**27  # bytes of classes; a scan must not take memory that grows with its rows
SAMPLED_ROWS = 2**18
SAMPLED_CELLS = 2**24
FEWEST_SAMPLED_ROWS = 2**13
FAN_IN = 32

GOLDEN_SHARE = 0x61C8864680B583EB  # of 2**64, whose multiples spread evenly


@dataclass(frozen=True)
class Sample:
    """Some rows that count, on the host: their numbers in the input, weights and values."""

    rows: np.ndarray
    weights: np.ndarray
    columns: Sequence[np.ndarray] = ()

    def __getitem__(self, kept: np.ndarray) -> "Sample":
        return Sample(self.rows[kept], self.weights[kept], [own[kept] for own in self.columns])

    @classmethod
    def joined(cls, parts: Sequence["Sample"]) -> "Sample":
        lines = zip(*((part.rows, part.weights, *part.columns) for part in parts), strict=True)
        rows, weights, *columns = map(np.concatenate, lines)
        return cls(rows, weights, columns)


def room_for(rows: Rows) -> float:
    return SCANNED_ROOM if rows.stream else math.inf


def all_or_sample(rows: Rows, decisions: bool = True) -> tuple[Partition, int | None]:
    """Return the partition or else that of a seeded sample, with its number of rows."""
    try:
        return partition_rows(rows, decisions, room_for(rows)), None
    except TooManyClassesError:
        if _sample_size(rows) >= rows.length:
            raise
    return sampled_partition(rows, decisions)


def sampled_partition(rows: Rows, decisions: bool = True) -> tuple[Partition, int]:
    """Return the partition of one row from each equal stretch, and their number."""
    size = min(_sample_size(rows), rows.length)
    edges = np.array([rows.length * at // size for at in range(size + 1)])
    sample = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    return partition_rows(replace(rows, sample=sample), decisions), size


def _sample_size(rows: Rows) -> int:
    return min(SAMPLED_ROWS, max(FEWEST_SAMPLED_ROWS, SAMPLED_CELLS // rows.width))


@functools.lru_cache(maxsize=4)
def any_rows(length: int, size: int) -> np.ndarray:
    """Draw rows. Neighbours may both be drawn, so values that repeat in runs are seen to repeat."""
    return np.sort(np.random.default_rng(0).choice(length, min(size, length), replace=False))


def rows_by_weight(rows: Rows, size: int) -> tuple[np.ndarray, float]:
    """Draw at most about so many rows, each with a chance in step with its weight.

    Return also the weight from which a row is sure to be drawn. The total is known only at the end,
    but a row that is not drawn from a part would not be drawn from the whole.
    """

    def is_drawn(numbers: Array, weights: Array, total: int) -> Array:
        xp = namespace(numbers)
        spread = (xp.astype(numbers + 1, xp.uint64) * GOLDEN_SHARE) >> 11
        luck = xp.astype(spread, xp.float64) * (total / 2**53)
        return luck < xp.astype(weights, xp.float64) * size

    def drawn(block: Block) -> tuple[Sample, int]:
        numbers, weights = block.encoded_at.arange(block.length) + block.start, block.shares
        assert weights is not None
        kept = is_drawn(numbers, weights, block.objects)
        numbers, weights = to_hosts(numbers[kept], weights[kept])
        return Sample(numbers, weights), block.objects

    def merged(parts: Sequence[tuple[Sample, int]]) -> tuple[Sample, int]:
        both, total = Sample.joined([one for one, _ in parts]), sum(n for _, n in parts)
        return both[is_drawn(both.rows, both.weights, total)], total

    weighing = replace(rows, attributes=(), place=rows.encoded_at)
    (sample, total), _ = fold(weighing, Reduction(drawn, merged, lambda own, place: own, FAN_IN))
    return sample.rows, total / size


def sampled_numbers(rows: Rows, chosen: np.ndarray) -> Sample:
    """Return the attributes, which must be numbers, in those of some rows that count."""
    reduction = Reduction[Sample](_numbers_in, Sample.joined, lambda own, place: own, FAN_IN)
    found, _ = folded(replace(rows, sample=chosen, place=rows.encoded_at), reduction)
    if found is None:
        return Sample(chosen[:0], chosen[:0], [np.zeros(0)] * len(names_of(rows.attributes)))
    return replace(found, rows=chosen[found.rows])


def _numbers_in(block: Block) -> Sample:
    panels = [panel for group in block.attributes for panel in number_panels(group)]
    ((parts, weights),) = tiles(panels, block, block.length)
    positions = block.row_numbers(block.place.arange(parts[0].shape[0]))
    weights = block.place.xp.ones_like(positions) if weights is None else weights
    positions, weights, *parts = to_hosts(positions, weights, *parts)
    return Sample(positions, weights, [column for part in parts for column in part.T])
