"""Seeded samples of rows. They go by row number, so no way of dividing the rows alters one."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from gpuctx.backend import to_hosts
from gpuctx.context.block import Block
from gpuctx.context.columns import names_of
from gpuctx.context.rows import Rows
from gpuctx.errors import TooManyClassesError
from gpuctx.summaries.fold import Reduction, folded
from gpuctx.summaries.panels import number_panels, tiles
from gpuctx.summaries.partition import Partition, partition_rows

SCANNED_ROOM = 2**27  # bytes of classes; a scan must not take memory that grows with its rows
SAMPLED_ROWS = 2**18
SAMPLED_CELLS = 2**24
FEWEST_SAMPLED_ROWS = 2**13
FAN_IN = 32

Numbers: TypeAlias = tuple[list[np.ndarray], np.ndarray | None]
"""Some columns on the host, and their rows' weights."""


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


def sampled_numbers(rows: Rows, size: int) -> Numbers:
    """Return the attributes, which must be numbers, in those of so many rows that count."""
    sample = replace(rows, sample=_any_rows(rows.length, size), place=rows.source)
    reduction = Reduction[Numbers](_numbers_in, _joined, lambda own, place: own, FAN_IN)
    found, _ = folded(sample, reduction)
    return found or ([np.zeros(0)] * len(names_of(rows.attributes)), None)


@functools.lru_cache(maxsize=4)
def _any_rows(length: int, size: int) -> np.ndarray:
    """Neighbours may both be drawn, so values that repeat in runs are seen to repeat."""
    return np.sort(np.random.default_rng(0).choice(length, min(size, length), replace=False))


def _numbers_in(block: Block) -> Numbers:
    panels = [panel for group in block.attributes for panel in number_panels(group)]
    ((parts, weights),) = tiles(panels, block, block.length)
    found = to_hosts(*parts, *([] if weights is None else [weights]))
    columns = [column for part in found[: len(parts)] for column in part.T]
    return columns, None if weights is None else found[-1]


def _joined(parts: Sequence[Numbers]) -> Numbers:
    columns, weights = zip(*parts, strict=True)
    joined = [np.concatenate(own) for own in zip(*columns, strict=True)]
    return joined, None if weights[0] is None else np.concatenate(weights)
