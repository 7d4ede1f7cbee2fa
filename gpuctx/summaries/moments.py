"""The moments: a table's count, means and co-moment matrix."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuctx.backend import Place, place_of
from gpuctx.context.block import Block
from gpuctx.context.context import rows_of
from gpuctx.summaries.comoments import Comoments, merge_comoments
from gpuctx.summaries.fold import fold
from gpuctx.summaries.measuring import measure_block
from gpuctx.text import plural

WIDEST_FOR_EACH_THREAD = 4096  # past this, one columns × columns matrix at a time is plenty


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """The first two moments of the attributes and decisions. `first + second` are those of both."""

    comoments: Comoments
    rows_read: int
    left_out: int
    """The number of objects that miss a decision."""
    home: Place

    @property
    def count(self) -> int:
        return self.comoments.count

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        matrix = place_of(self.comoments.matrix).put(other.comoments.matrix)
        with np.errstate(all="ignore"):
            both = merge_comoments([self.comoments, replace(other.comoments, matrix=matrix)])
        rows_read, left_out = self.rows_read + other.rows_read, self.left_out + other.left_out
        return Moments(both, rows_read, left_out, self.home)

    def __repr__(self) -> str:
        attributes = plural(len(self.comoments.attributes), "attribute")
        return f"<Moments: {plural(self.count, 'object')}, {attributes}>"


def moments(data: Any, *, decisions: bool = True) -> Moments:
    """Return the moments of a context, or of whatever a context takes.

    Rows that miss a decision are left out, whether or not the decisions are measured.
    """
    if isinstance(data, Moments):
        return data
    rows = rows_of(data)
    kernels = rows.kernels()
    if rows.width > WIDEST_FOR_EACH_THREAD:
        kernels = replace(kernels, threads=1)

    def measure(block: Block) -> Comoments:
        return measure_block(block if decisions else replace(block, decisions=()))

    with np.errstate(all="ignore"):  # an overflow is refused by name when the moments are used
        comoments, left_out = fold(rows, measure, merge_comoments, 2, kernels)
    return Moments(comoments, rows.length, left_out, rows.home)
