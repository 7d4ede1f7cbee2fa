"""A run of a context's rows, small enough to encode at once."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from gpuctx.encoding.columns import Columns
from gpuctx.encoding.keys import Keys, Unpacked
from gpuctx.kernels import Kernels
from gpuctx.runtime.backend import Array, Place


@dataclass(frozen=True)
class Block:
    """Rows from `start` on. They lie at `encoded_at`, and are summarised at `place`."""

    attributes: Sequence[Columns]
    decisions: Sequence[Columns]  # one column each
    weights: Array | None  # int64
    counted: Array | None  # a mask, if any row misses a decision or has weight 0
    positions: Array | None  # of the counted rows, at `place`
    left_out: int  # the weight of the rows that miss a decision
    start: int
    length: int
    kernels: Kernels
    encoded_at: Place
    place: Place
    may_be_raw: bool = False  # its numbers, in keys that are quicker to make, but longer

    @property
    def is_empty(self) -> bool:
        return self.positions is not None and not self.positions.shape[0]

    @functools.cached_property
    def shares(self) -> Array | None:
        """How many objects each row counts for, or None if it is always one."""
        if self.counted is None or (self.weights is not None and not self.left_out):
            return self.weights
        counted = self.encoded_at.xp.astype(self.counted, self.encoded_at.xp.int64)
        return counted if self.weights is None else counted * self.weights

    @functools.cached_property
    def objects(self) -> int:
        return self.length if self.shares is None else int(self.encoded_at.xp.sum(self.shares))

    def kept(self, values: Array) -> Array:
        """Return the counted rows of an array, at the place where they are summarised."""
        values = self.place.put(values)
        if self.positions is None:
            return values
        return self.place.xp.take(values, self.positions, axis=0)

    def keys(self, groups: Sequence[Columns]) -> Keys:
        """Return the counted rows of some columns, packed."""
        return self.packed(Unpacked.encode(groups, self.length, self.kernels))

    def packed(self, rows: Unpacked) -> Keys:
        return rows.keys(self.kept(rows.packed(self.kernels, self.place).words))

    def row_numbers(self, positions: Array) -> Array:
        """Return the numbers in the input of rows, given their positions among those counted."""
        if self.positions is not None:
            positions = self.place.xp.take(self.positions, positions)
        return positions + self.start if self.start else positions


def counted_rows(
    decisions: Sequence[Columns], weights: Array | None, place: Place
) -> tuple[Array | None, int]:
    """Return a block's `counted` and `left_out`."""
    xp, dropped, left_out = place.xp, None, 0
    for decision in decisions:
        if (missing := decision.missing()) is not None:
            dropped = missing if dropped is None else dropped | missing
    if dropped is not None:
        left_out = int(xp.count_nonzero(dropped) if weights is None else xp.sum(weights[dropped]))
    if weights is not None:
        dropped = weights == 0 if dropped is None else dropped | (weights == 0)
    any_dropped = left_out or (weights is not None and xp.any(dropped))
    return ~dropped if any_dropped and dropped is not None else None, left_out
