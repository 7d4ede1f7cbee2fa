"""The partition: a table's distinct rows, with a count for each decision value."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.context.context import as_context, in_fewer_passes, on_cluster, rows_of
from gpuctx.context.rows import Rows
from gpuctx.encoding.blocks import Block
from gpuctx.encoding.columns import select_columns
from gpuctx.encoding.intervals import cut_keys
from gpuctx.encoding.levels import Levels, spelled_like
from gpuctx.encoding.outcomes import Outcomes
from gpuctx.names import find_names
from gpuctx.results.text import plural
from gpuctx.runtime.backend import Array, Place, place_of, to_host
from gpuctx.runtime.fallback import falls_back, gpu_is_full
from gpuctx.summaries.counts.indicator import row_sums
from gpuctx.summaries.counts.margins import Margins
from gpuctx.summaries.counts.tally import Tally, merge_tallies, regrouped, tally_block
from gpuctx.summaries.fold import Reduction, fold
from gpuctx.summaries.placing import summary_place
from gpuctx.summaries.storage import save_tally

FAN_IN = 32
STREAM_FAN_IN = 8  # so that memory soon stops growing


@dataclass(frozen=True, eq=False, repr=False)
class Partition:
    """The classes of objects with identical attributes, in order of first appearance.

    It holds nothing for each row. `first + second` is the partition of one table after the other.
    """

    tally: Tally
    rows_read: int
    left_out: int
    """The number of objects that miss a decision."""
    home: Place
    named: tuple[np.ndarray, pa.Array] | None = None  # some rows, in order, with their names

    def __post_init__(self) -> None:
        place = summary_place(self.place, self.tally.array_bytes)
        object.__setattr__(self, "tally", self.tally.at(place))

    def __len__(self) -> int:
        return len(self.tally.keys)

    @property
    def attributes(self) -> tuple[str, ...]:
        return self.tally.keys.names

    @property
    def decisions(self) -> tuple[str, ...]:
        return self.tally.decisions.names

    @property
    def outcomes(self) -> tuple[Any, ...]:
        return self.events.names

    @property
    @falls_back
    def first_rows(self) -> Array:
        """The number in the input of each class's first row."""
        return self._exported(self.tally.first_rows)

    def names_of(self, first_rows: Array) -> pa.Array:
        """Return the names of objects that are first in their classes, if the input gave names."""
        assert self.named is not None
        rows, names = self.named
        return names.take(np.searchsorted(rows, to_host(first_rows)))

    @property
    @falls_back
    def sizes(self) -> Array:
        """The number of objects in each class."""
        return self._exported(row_sums(self._here.tally.counts))

    @property
    @falls_back
    def counts(self) -> Array:
        """The number of objects in each class (row) that have each outcome (column)."""
        counts = self._here.tally.counts
        return self._exported(self.hits(counts, range(len(self.outcomes))))

    @property
    def place(self) -> Place:
        return place_of(self.tally.counts)

    @cached_property
    def events(self) -> Outcomes:
        return Outcomes.of(self.tally.decisions)

    @cached_property
    def margins(self) -> Margins:
        return Margins.of(self.tally)

    @property
    def cuts(self) -> dict[str, tuple[float, ...]]:
        """The cuts of each attribute or decision that is cut."""
        return {
            name: levels.cuts for name, levels in self.levels.items() if levels.cuts is not None
        }

    @property
    def levels(self) -> dict[str, Levels]:
        both = self.tally.keys, self.tally.decisions
        return {
            n: levels for keys in both for n, levels in zip(keys.names, keys.levels, strict=True)
        }

    @property
    def count(self) -> int:
        """The number of objects."""
        return int(self.tally.totals.sum())

    def positives(self, outcomes: Sequence[int]) -> list[int]:
        """Return the number of objects with each outcome, given by position."""
        return [int(self.tally.totals[self.events.members[at]].sum()) for at in outcomes]

    def hits(self, counts: Array, outcomes: Sequence[int]) -> Array:
        """Turn counts by combination of decisions into counts by outcome."""
        place = place_of(counts)
        xp, members = place.xp, [self.events.members[outcome] for outcome in outcomes]
        columns = [
            counts[:, int(chosen[0])]
            if len(chosen) == 1
            else xp.sum(xp.take(counts.T, place.put(chosen), axis=0), axis=0)
            for chosen in members
        ]
        if len(columns) <= 1:
            return columns[0][:, None] if columns else counts[:, :0]
        return xp.stack(columns, axis=1)

    @falls_back
    def select(self, attributes: str | Sequence[str] | None) -> "Partition":
        """Return the coarser partition by some of the attributes. None keeps them all."""
        if attributes is None:
            return self._here
        tally = self._here.tally
        keys = tally.keys.project(find_names(attributes, self.attributes, "attribute"))
        return replace(self, tally=regrouped(replace(tally, keys=keys)))

    def cut(self, cuts: Mapping[str, Sequence[float]]) -> "Partition":
        """Return the coarser partition in which some attributes are cut into intervals."""
        if not cuts:
            return self
        keys = cut_keys(self.tally.classes, cuts)
        return replace(self, tally=regrouped(replace(self.tally, keys=keys)))

    @falls_back
    def __add__(self, other: "Partition") -> "Partition":
        if not isinstance(other, Partition):
            return NotImplemented
        place = summary_place(max(self, other, key=len).place, math.inf)
        later, own = other.tally.at(place), self.levels
        classes, decisions = (
            replace(keys, levels=tuple(map(spelled_like, keys.levels, map(own.get, keys.names))))
            for keys in (later.keys, later.decisions)
        )
        first_rows = later.first_rows + self.rows_read
        following = replace(later, keys=classes, decisions=decisions, first_rows=first_rows)
        tally = merge_tallies([self.tally.at(place), following])
        rows_read, left_out = self.rows_read + other.rows_read, self.left_out + other.left_out
        named = None
        if self.named and other.named:
            rows = np.append(self.named[0], other.named[0] + self.rows_read)
            named = rows, pa.concat_arrays([self.named[1], other.named[1]])
        return Partition(tally, rows_read, left_out, self.home, named)

    @falls_back
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a Parquet file, whole or not at all, that `load` reads back."""
        names = self.named and self.names_of(self.tally.first_rows)
        save_tally(self.tally, names, self.rows_read, self.left_out, Path(path))

    def __repr__(self) -> str:
        objects, classes = plural(self.count, "object"), plural(len(self), "class")
        return (
            f"<Partition: {objects} in {classes}, by {plural(len(self.attributes), 'attribute')}>"
        )

    @property
    def _here(self) -> "Partition":
        """This partition or, if the GPU is full, a copy on the host."""
        return replace(self) if gpu_is_full() else self

    def _exported(self, array: Array) -> Array:
        """Return an array at home, as a copy: changing it must not change the partition."""
        moved = self.home.put(array)
        return self.home.xp.asarray(moved, copy=True) if moved is array else moved


@falls_back
def partition(
    context: Any, attributes: str | Sequence[str] | None = None, *, client: Any = None
) -> Partition:
    """Group the objects of a context, or the classes of a partition, by identical attributes.

    With a Dask `client`, its workers count a scanned context or a Dask collection.
    """
    if isinstance(context, Partition):
        return context.select(attributes)
    context = on_cluster(as_context(context), client).select(attributes)
    return in_fewer_passes(context, lambda own: partition_rows(rows_of(own)))


def partition_rows(rows: Rows, decisions: bool = True, room: float = math.inf) -> Partition:
    """Rows that miss a decision are left out, whether or not the decisions are counted."""
    return partitions(rows, [None], decisions, room)[0]


def partitions(
    rows: Rows,
    subsets: Sequence[Sequence[int] | None],
    decisions: bool = True,
    room: float = math.inf,
) -> list[Partition]:
    """Return the partition by each set of attributes, given by position, from one pass."""
    length, in_memory = (
        rows.likely_length,
        rows.stream is None,
    )  # a scan has little room for classes

    def count(block: Block) -> list[Tally]:
        block = replace(block, decisions=block.decisions if decisions else (), may_be_raw=in_memory)
        narrowed = (
            block
            if subset is None
            else replace(block, attributes=select_columns(block.attributes, subset))
            for subset in subsets
        )
        return [tally_block(one, will_merge=block.length < length) for one in narrowed]

    reduction = Reduction(
        count,
        lambda parts: [merge_tallies(alike) for alike in zip(*parts, strict=True)],
        lambda tallies, place: [tally.at(place) for tally in tallies],
        FAN_IN if rows.stream is None else min(FAN_IN, STREAM_FAN_IN),
        lambda tallies: sum(tally.nbytes for tally in tallies),
        room,
    )
    tallies, left_out = fold(rows, reduction)
    return [_finished(tally, rows, left_out) for tally in tallies]


def _finished(tally: Tally, rows: Rows, left_out: int) -> Partition:
    tally = tally if tally.is_grouped else regrouped(tally)  # the only block with rows to count
    if rows.sample is not None:
        tally = replace(
            tally, first_rows=place_of(tally.counts).put(rows.sample[to_host(tally.first_rows)])
        )
    named = None
    if rows.objects is not None:
        firsts = to_host(tally.first_rows)
        named = firsts, rows.objects.take(firsts).combine_chunks()
    return Partition(tally, rows.length, left_out, rows.home, named)
