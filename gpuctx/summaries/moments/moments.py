"""The moments: a table's count, means and co-moment matrix."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpuctx.context.context import as_context, in_fewer_passes, on_cluster, rows_of
from gpuctx.context.rows import Rows
from gpuctx.encoding.blocks import Block
from gpuctx.encoding.levels import spelled_like
from gpuctx.results.text import plural
from gpuctx.runtime.backend import Place, place_of
from gpuctx.runtime.fallback import falls_back, gpu_is_full
from gpuctx.summaries.fold import Reduction, fold
from gpuctx.summaries.moments.comoments import Comoments, merge_comoments
from gpuctx.summaries.moments.products import measure_block
from gpuctx.summaries.placing import summary_place
from gpuctx.summaries.storage import save_comoments

WIDEST_FOR_EACH_THREAD = 4096  # past this, one columns × columns matrix at a time is plenty


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """The first two moments of the attributes and decisions. `first + second` are those of both."""

    comoments: Comoments
    rows_read: int
    left_out: int
    """The number of objects that miss a decision."""
    home: Place

    def __post_init__(self) -> None:
        matrix = self.comoments.matrix
        place = summary_place(place_of(matrix), matrix.shape[0] ** 3)  # as the work on it grows
        object.__setattr__(self, "comoments", self.comoments.at(place))

    @property
    def count(self) -> int:
        return self.comoments.count

    @falls_back
    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        own = moments(self).comoments
        later = other.comoments.at(place_of(own.matrix))
        levels = {
            name: spelled_like(found, own.levels.get(name)) for name, found in later.levels.items()
        }
        both = merge_comoments([own, replace(later, levels=levels)])
        rows_read, left_out = self.rows_read + other.rows_read, self.left_out + other.left_out
        return Moments(both, rows_read, left_out, self.home)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a Parquet file, whole or not at all, that `load` reads back."""
        save_comoments(self.comoments, self.rows_read, self.left_out, Path(path))

    def __repr__(self) -> str:
        attributes = plural(len(self.comoments.attributes), "attribute")
        return f"<Moments: {plural(self.count, 'object')}, {attributes}>"


@falls_back
def moments(data: Any, *, decisions: bool = True, client: Any = None) -> Moments:
    """Return the moments of a context, or of whatever a context takes.

    Rows that miss a decision are left out, whether or not the decisions are measured.
    With a Dask `client`, its workers measure a scanned context or a Dask collection.
    """
    if isinstance(data, Moments):
        return replace(data) if gpu_is_full() else data  # which moves it to the host
    context = on_cluster(as_context(data), client)
    return in_fewer_passes(context, lambda own: _moments_of(rows_of(own), decisions))


def _moments_of(rows: Rows, decisions: bool) -> Moments:
    def measure(block: Block) -> Comoments:
        return measure_block(block if decisions else replace(block, decisions=()))

    threads = 1 if rows.width > WIDEST_FOR_EACH_THREAD else None
    comoments, left_out = fold(
        rows, Reduction(measure, merge_comoments, Comoments.at, 2, threads=threads)
    )
    return Moments(comoments, rows.length, left_out, rows.home)
