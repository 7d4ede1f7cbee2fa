"""A context's rows, and running a function over them block by block."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa

from gpuctx.encoding.blocks import Block, counted_rows
from gpuctx.encoding.columns import Columns, names_of, select_columns
from gpuctx.encoding.intervals import in_intervals, intervals_in
from gpuctx.encoding.weights import check_weights, weights_of
from gpuctx.errors import InputError, listing
from gpuctx.kernels import CELLS_FOR_EACH_ROW, Kernels, choose
from gpuctx.runtime.backend import HOST, Place
from gpuctx.runtime.progress import progress
from gpuctx.runtime.threads import ordered_map
from gpuctx.sources.source import Source

Result = TypeVar("Result")

FEWEST_BLOCK_ROWS = 1024
MOST_STREAM_THREADS = 4  # one reader feeds no more, and each has batches in hand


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
    held: int  # the number of rows in these columns, which is 0 if there is a stream
    home: Place  # where the data came from, and results go
    place: Place  # where summaries are computed and kept
    objects: pa.ChunkedArray | None = None  # the rows' names
    backend: str = "auto"  # as it was asked for
    stream: Source | None = None  # the rows, if each pass must read them
    start: int = 0  # the number of the first row, in a batch of a stream
    sample: np.ndarray | None = None  # the only rows to visit, which are then numbered from 0

    @property
    def length(self) -> int:
        """The number of rows. A stream that has not been read through takes a pass to learn it."""
        return self.held if self.stream is None else self.stream.length

    @property
    def likely_length(self) -> int:
        return self.held if self.stream is None else self.stream.likely_length

    @property
    def sections(self) -> tuple[Sequence[Columns], ...]:
        return self.attributes, self.decisions, (self.weights,) if self.weights else ()

    @property
    def columns(self) -> list[Columns]:
        return [group for section in self.sections for group in section]

    @property
    def names(self) -> list[str]:
        """The columns that a pass must read, each once."""
        return list(dict.fromkeys(names_of(self.columns)))

    @property
    def encoded_at(self) -> Place:
        """Where rows are encoded: on the host, unless they are to stay on a device."""
        stays = self.home == self.place or (self.stream is not None and self.stream.on_gpu)
        return self.place if stays else HOST

    @property
    def width(self) -> int:
        return sum(len(group.names) for group in self.attributes + self.decisions)

    def kernels(self) -> Kernels:
        return choose(self.place, self.likely_length, self.width, self.encoded_at)

    def block(self, start: int, stop: int, kernels: Kernels) -> Block:
        place, first, length = self.encoded_at, self.start + start, stop - start
        if self.sample is None:
            found = [
                [group.rows(start, stop, place) for group in groups] for groups in self.sections
            ]
        else:
            low, high = np.searchsorted(self.sample, [first, first + length]).tolist()
            chosen, first, length = self.sample[low:high] - self.start, low, high - low
            found = [[group.taken(chosen, place) for group in groups] for groups in self.sections]
        attributes, decisions, weighing = found
        weights = None
        for column in weighing:
            weights = place.xp.astype(weights_of(column), place.xp.int64, copy=False)
        counted, left_out = counted_rows(decisions, weights, place)
        positions = None if counted is None else self.place.put(place.xp.nonzero(counted)[0])
        return Block(
            attributes, decisions, weights, counted, positions, left_out,
            first, length, kernels, place, self.place,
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

        The next batches of a stream are read while the threads work on those before.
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

        threads = kernels.threads if len(self._edges(kernels)) > 2 else 1
        sharing, total = kernels, self.held
        if self.stream is not None:
            threads, sharing = (
                min(kernels.threads, MOST_STREAM_THREADS),
                replace(kernels, threads=1),
            )
            total = self.stream.known_length or 0
        edges = ((rows, rows._edges(sharing)) for rows in self.in_memory())
        spans = ((rows, *span) for rows, own in edges for span in itertools.pairwise(own))
        try:
            with progress("Working", total) as advance:
                for visit in ordered_map(run, spans, threads):
                    advance(visit.length)
                    yield visit
        finally:
            kernels.after_pass()

    def in_memory(self) -> Iterator["Rows"]:
        """Yield these rows or, if they are a stream, each of its batches."""
        if self.stream is None:
            yield self
            return
        names, start = self.names, self.stream.start
        position = {name: index for index, name in enumerate(names)}

        def like(own: Sequence[Columns], groups: Sequence[Columns]) -> tuple[Columns, ...]:
            found = select_columns(groups, [position[name] for name in names_of(own)])
            return in_intervals(found, intervals_in(own))

        for length, groups in self.stream.batches(names):
            weights = self.weights and like([self.weights], groups)[0]
            if weights:
                check_weights(weights, start)
            yield replace(
                self, attributes=like(self.attributes, groups), weights=weights,
                decisions=tuple(like([decision], groups)[0] for decision in self.decisions),
                held=length, start=start, home=self.encoded_at, stream=None,
            )  # fmt: skip
            start += length

    def _gpu(self) -> Place:
        """Return the GPU that a pass works on, or only reads from; the host if there is none."""
        places = self.place, *(group.place for group in self.columns)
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
        work = self.held * (bits + CELLS_FOR_EACH_ROW) // kernels.thread_bits
        threads = min(kernels.threads, work, self.held // FEWEST_BLOCK_ROWS)
        blocks = max(1, -(-self.held // rows))
        blocks += -blocks % max(1, threads)
        return [self.held * index // blocks for index in range(blocks + 1)]
