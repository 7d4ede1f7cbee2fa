"""A context's rows, and running a function over them block by block."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa

from gpuctx.backend import HOST, Place
from gpuctx.context.block import Block, counted_rows
from gpuctx.context.columns import Columns, names_of
from gpuctx.context.weights import weights_in
from gpuctx.errors import InputError, listing
from gpuctx.kernels import CELLS_FOR_EACH_ROW, Kernels, choose
from gpuctx.kernels.threads import ordered_map
from gpuctx.readers.fitting import Reading

Result = TypeVar("Result")

FEWEST_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Visit(Generic[Result]):
    """What came of one block. The result is None if the block has no row to count."""

    length: int
    left_out: int
    result: Result | None


@dataclass(frozen=True)
class Rows:
    attributes: tuple[Columns, ...]
    decisions: tuple[Columns, ...]
    weights: Columns | None
    length: int
    given_width: int  # with the columns that are no attributes
    home: Place  # where the data came from, and results go
    place: Place  # where summaries are computed and kept
    objects: pa.ChunkedArray | None = None  # the rows' names
    readings: Mapping[str, Reading] = field(default_factory=dict)  # of the columns given as text
    case_checked: set[str] = field(default_factory=set)  # columns, so that each warns only once

    @property
    def source(self) -> Place:
        """Where rows are encoded: on the host, unless they are to stay on a device."""
        return self.place if self.home == self.place else HOST

    @property
    def width(self) -> int:
        return sum(len(group.names) for group in self.attributes + self.decisions)

    def kernels(self) -> Kernels:
        return choose(self.place, self.length, self.width, self.source)

    def block(self, start: int, stop: int, kernels: Kernels) -> Block:
        source, weights = self.source, None
        attributes = [group.rows(start, stop, source) for group in self.attributes]
        decisions = [group.rows(start, stop, source) for group in self.decisions]
        if self.weights is not None:
            given = weights_in(self.weights, start, stop, source)
            weights = source.xp.astype(given, source.xp.int64, copy=False)
        counted, left_out = counted_rows(decisions, weights, source)
        positions = None if counted is None else self.place.put(source.xp.nonzero(counted)[0])
        return Block(
            attributes, decisions, weights, counted, positions, left_out,
            start, stop - start, kernels, source, self.place,
        )  # fmt: skip

    def visit(
        self, function: Callable[[Block], Result], kernels: Kernels | None = None
    ) -> Iterator[Visit[Result]]:
        """Apply a function to every block, on as many threads as pay, and yield in row order."""
        kernels, bound = kernels or self.kernels(), self.place.binding()

        def run(span: tuple[int, int]) -> Visit[Result]:
            with bound(), np.errstate(all="ignore"):
                block = self.block(*span, kernels)
                return Visit(
                    block.length, block.left_out, None if block.is_empty else function(block)
                )

        edges, any_counted = self._edges(kernels), False
        threads = kernels.threads if len(edges) > 2 else 1
        for visit in ordered_map(run, itertools.pairwise(edges), threads):
            any_counted |= visit.result is not None
            yield visit
        if not any_counted:
            names = listing(map(repr, names_of(self.decisions)))
            raise InputError(f"there are no rows to analyse: every row misses a decision ({names})")

    def _edges(self, kernels: Kernels) -> list[int]:
        """Cut the rows into blocks that fit the kernels' memory, as many for each thread."""
        bits = max(1, sum(group.bits for group in self.attributes + self.decisions))
        rows = min(kernels.block_rows, max(FEWEST_BLOCK_ROWS, kernels.block_bits // bits))
        work = self.length * (bits + CELLS_FOR_EACH_ROW) // kernels.thread_bits
        threads = min(kernels.threads, work, self.length // FEWEST_BLOCK_ROWS)
        blocks = -(-self.length // rows)
        blocks += -blocks % max(1, threads)
        return [self.length * index // blocks for index in range(blocks + 1)]
