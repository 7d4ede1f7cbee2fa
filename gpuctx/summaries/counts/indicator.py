"""One-hot matrices, stored as their labels."""

import functools
import operator
from dataclasses import dataclass

import numpy as np

from gpuctx.errors import TooManyClassesError
from gpuctx.kernels import Kernels
from gpuctx.limits import MAX_COUNT_CELLS
from gpuctx.runtime.backend import Array, place_of, to_host, to_hosts


@dataclass(frozen=True)
class Indicator:
    """A matrix with one non-zero in each row: its weight, or 1, in the column of its label.

    With no labels, it is the matrix's only column.
    """

    labels: Array | None
    width: int
    kernels: Kernels
    weights: Array | None = None

    @property
    def T(self) -> "Transposed":
        return Transposed(self)


@dataclass(frozen=True)
class Transposed:
    of: Indicator

    def __matmul__(self, other: "Indicator | Array") -> Array:
        """Multiply by another indicator, which may carry weights, or by a matrix of counts."""
        left = self.of
        assert left.weights is None
        width = other.width if isinstance(other, Indicator) else other.shape[1]
        check_count_cells(left.width, width)
        if isinstance(other, Indicator):
            return left.kernels.tally(left.labels, left.width, other.labels, width, other.weights)
        return left.kernels.sum_rows(left.labels, left.width, other)


def check_count_cells(classes: int, values: int) -> None:
    if classes * values > MAX_COUNT_CELLS:
        raise TooManyClassesError(
            f"{classes:,} classes × {values:,} decision values is past the limit of "
            f"{MAX_COUNT_CELLS:,} counts; use fewer attributes or decisions"
        )


def _is_tall(counts: Array) -> bool:
    return bool(counts.shape[1] <= 16 and counts.shape[0] >= 2**16)


def row_sums(counts: Array) -> Array:
    if not _is_tall(counts):
        return place_of(counts).xp.sum(counts, axis=1)
    return functools.reduce(operator.add, (counts[:, column] for column in range(counts.shape[1])))


def column_sums(counts: Array) -> np.ndarray:
    """Return them on the host."""
    xp = place_of(counts).xp
    if not _is_tall(counts):
        return to_host(xp.sum(counts, axis=0))
    # A GPU gives each sum along an axis to one block of threads, which leaves most idle.
    return np.array(to_hosts(*(xp.sum(counts[:, column]) for column in range(counts.shape[1]))))
