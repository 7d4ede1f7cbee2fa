"""A context's rows, and running a function over them block by block."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

from gpuctx.encoding.blocks import Block, counted_rows
from gpuctx.encoding.columns import Columns, names_of
from gpuctx.encoding.weights import weights_of
from gpuctx.errors import InputError, listing
from gpuctx.kernels import CELLS_FOR_EACH_ROW, Kernels, choose
from gpuctx.runtime.backend import HOST, Place
from gpuctx.runtime.progress import progress
from gpuctx.runtime.threads import ordered_map
from gpuctx.values.cells import Conventions
from gpuctx.values.inference import Reading

Result = TypeVar("Result")

FEWEST_BLOCK_ROWS = 1024
MOST_STREAM_THREADS = 4  # one reader feeds no more, and each has pieces in hand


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
    conventions: Conventions = field(default_factory=Conventions)
    backend: str = "auto"  # as it was asked for
    stream: Any = None  # a `Stream`, if the rows are not in memory and the columns here have none
    start: int = 0  # the number of the first row, in a piece of a stream
    sample: np.ndarray | None = None  # the only rows to visit, which are then numbered from 0
    case_checked: set[str] = field(default_factory=set)  # columns, so that each warns only once

    @property
    def encoded_at(self) -> Place:
        """Where rows are encoded: on the host, unless they are to stay on a device."""
        stays = self.home == self.place or (self.stream is not None and self.stream.on_gpu)
        return self.place if stays else HOST

    @property
    def width(self) -> int:
        return sum(len(group.names) for group in self.attributes + self.decisions)

    def kernels(self) -> Kernels:
        return choose(self.place, self.length, self.width, self.encoded_at)

    def block(self, start: int, stop: int, kernels: Kernels) -> Block:
        source, first, length = self.encoded_at, self.start + start, stop - start
        sections = self.attributes, self.decisions, [self.weights] if self.weights else []
        if self.sample is None:
            found = [[group.rows(start, stop, source) for group in groups] for groups in sections]
        else:
            low, high = np.searchsorted(self.sample, [first, first + length]).tolist()
            chosen, first, length = self.sample[low:high] - self.start, low, high - low
            found = [[group.taken(chosen, source) for group in groups] for groups in sections]
        attributes, decisions, weighing = found
        weights = None
        for column in weighing:
            weights = source.xp.astype(weights_of(column), source.xp.int64, copy=False)
        counted, left_out = counted_rows(decisions, weights, source)
        positions = None if counted is None else self.place.put(source.xp.nonzero(counted)[0])
        return Block(
            attributes, decisions, weights, counted, positions, left_out,
            first, length, kernels, source, self.place,
        )  # fmt: skip

    def visit(
        self, function: Callable[[Block], Result], kernels: Kernels | None = None
    ) -> Iterator[Visit[Result]]:
        """Yield what `each_block` does, and refuse rows of which none counts."""
        any_counted = False
        for visit in self.each_block(function, kernels):
            any_counted |= visit.result is not None
            yield visit
        if not any_counted:
            raise self.nothing_to_count()

    def each_block(
        self, function: Callable[[Block], Result], kernels: Kernels | None = None
    ) -> Iterator[Visit[Result]]:
        """Apply a function to every block, on as many threads as pay, and yield in row order.

        The next pieces of a stream are read while the threads work on those before.
        """
        kernels, bound = kernels or self.kernels(), (gpu := self._gpu()).binding()
        if not gpu.shares_stream:
            kernels = replace(kernels, threads=1)

        def run(span: tuple[Rows, int, int]) -> Visit[Result]:
            rows, start, stop = span
            if self.sample is not None and not np.diff(
                np.searchsorted(self.sample, [rows.start + start, rows.start + stop])
            ):
                return Visit(stop - start, 0, None)
            with bound(), np.errstate(all="ignore"):
                block = rows.block(start, stop, kernels)
                return Visit(
                    stop - start, block.left_out, None if block.is_empty else function(block)
                )

        pieces, threads = [self], kernels.threads if len(self._edges(kernels)) > 2 else 1
        if self.stream is not None:
            pieces, threads = self.stream.pieces(self), min(threads, MOST_STREAM_THREADS)
        sharing = kernels if self.stream is None else replace(kernels, threads=1)
        spans = (
            (rows, *span) for rows in pieces for span in itertools.pairwise(rows._edges(sharing))
        )
        try:
            with progress("Working", self.length) as advance:
                for visit in ordered_map(run, spans, threads):
                    advance(visit.length)
                    yield visit
        finally:
            kernels.after_pass()

    def _gpu(self) -> Place:
        """Return the GPU that a pass works on, or only reads from; the host if there is none."""
        groups = *self.attributes, *self.decisions, *([self.weights] if self.weights else [])
        places = self.place, *(group.place for group in groups)
        return next((place for place in places if place.is_cuda), HOST)

    def nothing_to_count(self) -> InputError:
        names = listing(map(repr, names_of(self.decisions)))
        causes = [f"misses a decision ({names})"] if names else []
        causes += ["has weight 0"] if self.weights else []
        return InputError(f"there are no rows to analyse: every row {' or '.join(causes)}")

    def _edges(self, kernels: Kernels) -> list[int]:
        """Cut the rows into blocks that fit the kernels' memory, as many for each thread."""
        bits = max(1, sum(group.bits for group in self.attributes + self.decisions))
        rows = min(kernels.block_rows, max(FEWEST_BLOCK_ROWS, kernels.block_bits // bits))
        work = self.length * (bits + CELLS_FOR_EACH_ROW) // kernels.thread_bits
        threads = min(kernels.threads, work, self.length // FEWEST_BLOCK_ROWS)
        blocks = max(1, -(-self.length // rows))
        blocks += -blocks % max(1, threads)
        return [self.length * index // blocks for index in range(blocks + 1)]
