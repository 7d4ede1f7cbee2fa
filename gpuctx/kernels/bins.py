"""Cuts as edges in their column's own type, so that cells are compared as they are stored."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

EXACT_WHOLE_NUMBERS = 2**53  # in float64


@dataclass(frozen=True)
class Bins:
    """Where some columns are cut. A bin is closed above, and NaN comes after the last."""

    edges: np.ndarray  # a rising row for each column, filled out by the type's greatest number
    lowest: np.ndarray  # each column's first bin that its type can reach
    gaps: np.ndarray  # each column's code for NaN

    @classmethod
    def of(cls, cuts: Sequence[tuple[float, ...]], dtype: np.dtype) -> "Bins":
        own = [edges_of(points, dtype) for points in cuts]
        edges = np.full((len(own), max(1, *map(len, own))), _greatest(dtype))
        for row, found in zip(edges, own, strict=True):
            row[: len(found)] = found
        counts = np.array([len(points) for points in cuts])
        return cls(edges, counts - [len(found) for found in own], counts + 1)

    def padded(self, size: int) -> np.ndarray:
        """Return the edges in longer rows."""
        edges = np.full((len(self.edges), size), _greatest(self.edges.dtype))
        edges[:, : self.edges.shape[1]] = self.edges
        return edges


def _greatest(dtype: np.dtype) -> Any:
    return dtype.type(np.inf if dtype.kind == "f" else np.iinfo(dtype).max)


@functools.lru_cache(maxsize=1024)  # each block asks again
def edges_of(cuts: tuple[float, ...], dtype: np.dtype) -> np.ndarray:
    """Return the greatest number of a type at or below each cut, for those cuts that have one."""
    if dtype.kind != "f":
        limits, edges = np.iinfo(dtype), map(_whole_edge, cuts)
        return np.array([min(edge, limits.max) for edge in edges if edge >= limits.min], dtype)
    points = np.array(cuts, np.float64)
    if dtype == np.float64:
        return points
    # A cut at 0.1 holds the float32 that is written 0.1, though that is a little more.
    nearest, written = as_written(points)
    is_held = (nearest <= points) | (written == points)
    return np.where(is_held, nearest, np.nextafter(nearest, np.float32(-np.inf)))


def as_written(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the float32 nearest to each number, and the float64 that is written as that is."""
    with np.errstate(over="ignore"):
        nearest = numbers.astype(np.float32)
    return nearest, pa.array(nearest).cast(pa.string()).cast(pa.float64()).to_numpy()


def _whole_edge(cut: float) -> int:
    """Cuts are chosen among float64s, so a large integer goes where its nearest float64 does."""
    if not EXACT_WHOLE_NUMBERS <= abs(cut) <= 2**64:
        return math.floor(cut)
    halfway = (int(cut) + int(math.nextafter(cut, math.inf))) // 2
    return halfway if float(halfway) <= cut else halfway - 1
