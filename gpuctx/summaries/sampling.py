"""Falling back on a sample, when the distinct rows are too many to hold."""

import math
from dataclasses import replace

import numpy as np

from gpuctx.context.rows import Rows
from gpuctx.errors import TooManyClassesError
from gpuctx.summaries.partition import Partition, partition_rows

SCANNED_ROOM = 2**27  # bytes of classes; a scan must not take memory that grows with its rows
SAMPLED_ROWS = 2**18
SAMPLED_CELLS = 2**24
FEWEST_SAMPLED_ROWS = 2**13


def room_for(rows: Rows) -> float:
    return SCANNED_ROOM if rows.stream else math.inf


def all_or_sample(rows: Rows, decisions: bool = True) -> tuple[Partition, int | None]:
    """Return the partition or else that of a seeded sample, with its number of rows."""
    try:
        return partition_rows(rows, decisions, room_for(rows)), None
    except TooManyClassesError:
        size = min(SAMPLED_ROWS, max(FEWEST_SAMPLED_ROWS, SAMPLED_CELLS // rows.width))
        if size >= rows.length:
            raise
    # One from each equal stretch, so that no way of dividing the rows alters it.
    edges = np.array([rows.length * at // size for at in range(size + 1)])
    sample = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    return partition_rows(replace(rows, sample=sample), decisions), size
