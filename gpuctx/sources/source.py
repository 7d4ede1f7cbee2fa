"""Rows that are never all in memory: each pass reads them again, a piece at a time."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from gpuctx.context.rows import Rows
from gpuctx.encoding.columns import ArrowColumn, Columns, CutColumns, names_of
from gpuctx.encoding.intervals import in_intervals, uncut
from gpuctx.encoding.weights import check_weights
from gpuctx.errors import InputError
from gpuctx.runtime import cluster
from gpuctx.runtime.backend import HOST
from gpuctx.runtime.progress import progress
from gpuctx.sources.batches import Source, source_of
from gpuctx.sources.typed import encoded_if_repeating, is_text_column, occurring, typed
from gpuctx.values.cells import Conventions
from gpuctx.values.inference import Clues, Reading


class Part(Protocol):
    """Rows that can be read apart from the others, here or by a worker."""

    length: int | None

    @property
    def notes(self) -> tuple[str, ...]: ...

    def pieces(self, columns: Sequence[str], *chunk: Any) -> Iterator[Any]: ...


@dataclass(frozen=True)
class Stream:
    """Parts in order. A context holds empty columns, and finds their rows in each piece by name."""

    parts: Sequence[Part]
    stored_names: Mapping[str, str]  # what the parts call each column
    conventions: Conventions = field(default_factory=Conventions)
    readings: Mapping[str, Reading] = field(default_factory=dict)
    chunks: Sequence[Any] = ()  # of a Dask collection, one for each part
    start: int = 0
    client: Any = None
    on_gpu: bool = False  # whether the chunks are CuPy's

    @property
    def length(self) -> int:
        return sum(part.length or 0 for part in self.parts)

    @property
    def is_delayed(self) -> bool:
        """Whether Dask runs the passes. In one graph, chunks share their common steps."""
        return self.client is not None or len(self.chunks) > 1

    def sources(self, part: int, names: Sequence[str]) -> Iterator[Source]:
        shown = {stored: name for name, stored in self.stored_names.items()}
        wanted = [self.stored_names[name] for name in dict.fromkeys(names)]
        for piece in self.parts[part].pieces(wanted, *self.chunks[part : part + 1]):
            if (source := source_of(piece, row_names=False)).length:
                yield source.renamed([shown[stored] for stored in source.names])

    def pieces(self, rows: Rows) -> Iterator[Rows]:
        """Yield the rows in memory, a piece at a time."""
        sections = rows.attributes, rows.decisions, (rows.weights,) if rows.weights else ()
        start = self.start
        for at, part in enumerate(self.parts):
            end = start + (part.length or 0)
            for source in self.sources(at, names_of([g for groups in sections for g in groups])):
                attributes, decisions, weights = self._found_in(source, sections)
                for column in weights:
                    check_weights(column, start)
                yield replace(
                    rows,
                    attributes=attributes,
                    decisions=decisions,
                    weights=next(iter(weights), None),
                    length=source.length,
                    start=start,
                    home=rows.encoded_at,
                    stream=None,
                )
                start += source.length
            if start != end:
                raise InputError("the input has changed since it was first read; scan it again")

    def _found_in(
        self, source: Source, sections: Sequence[Sequence[Columns]]
    ) -> list[tuple[Columns, ...]]:
        position = {name: index for index, name in enumerate(source.names)}

        def found(group: Columns) -> tuple[Columns, ...]:
            own = source.take([position[name] for name in group.names])
            if self.conventions.missing:  # which only the host can apply
                own = tuple(g if g.place == HOST else g.rows(0, g.length, HOST) for g in own)
            return tuple(replace(g, nominal=True) if uncut(group).nominal else g for g in own)

        given = [found(group) for groups in sections for group in groups]
        read = iter(typed(given, self.conventions, self.readings, set(position))[0])

        def as_before(group: Columns) -> tuple[Columns, ...]:
            if not isinstance(group, CutColumns):
                return next(read)
            return in_intervals(next(read), dict(zip(group.names, group.levels, strict=True)))

        return [tuple(own for group in groups for own in as_before(group)) for groups in sections]

    def separately(self) -> Iterator["Stream"]:
        starts = itertools.accumulate((part.length or 0 for part in self.parts), initial=self.start)
        for at, (part, start) in enumerate(zip(self.parts, starts, strict=False)):
            yield replace(
                self, parts=[part], chunks=self.chunks[at : at + 1], start=start, client=None
            )

    def tasks(self, function: Callable[["Stream"], Any]) -> list[Any]:
        """Return a delayed call for each part, whose worker reads it or computes its chunk."""
        import dask

        def run(stream: Stream, *chunks: Any) -> Any:
            return function(replace(stream, chunks=chunks))

        return [
            dask.delayed(
                functools.partial(run, replace(one, chunks=())), name="gpuctx", traverse=False
            )(*one.chunks)
            for one in self.separately()
        ]

    def surveyed(self, fits: Mapping[str, Clues]) -> "Stream":
        """Show the fits every cell that they need, and return parts whose lengths are known."""
        if not any(fit.kinds for fit in fits.values()) and None not in (
            p.length for p in self.parts
        ):
            return self
        survey = functools.partial(_survey, fits=fits)
        found: Iterable[tuple[Part, dict[str, Clues]]] = map(survey, self.separately())
        if self.is_delayed:
            import dask

            steps = self.tasks(survey)
            found = cluster.compute(self.client, dask.delayed(list)(steps), steps, "Reading")
        parts = []
        for part, seen in found:
            parts.append(part)
            for name, fit in seen.items():
                fits[name].join(fit)
        return replace(self, parts=parts)


def _survey(stream: Stream, fits: Mapping[str, Clues]) -> tuple[Part, dict[str, Clues]]:
    """Return a stream's one part with its length, and what its text allows."""
    part, length = copy.copy(stream.parts[0]), 0
    unsettled = copy.deepcopy({name: fit for name, fit in fits.items() if fit.kinds})
    if unsettled or part.length is None:
        with progress("Reading", part.length) as advance:
            for source in replace(stream, parts=[part]).sources(0, list(unsettled)):
                length += source.length
                advance(source.length)
                for name, fit in unsettled.items():
                    (column,) = source.take([source.names.index(name)])
                    if fit.kinds and isinstance(column, ArrowColumn) and is_text_column(column):
                        fit.see(
                            occurring(column.values)
                            if column.ordered
                            else encoded_if_repeating(column.values)
                        )
                if part.length is not None and not any(fit.kinds for fit in unsettled.values()):
                    break
    part.length = length if part.length is None else part.length
    return part, unsettled
