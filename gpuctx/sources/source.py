"""The one way in: a source yields typed batches of the columns asked for.

A column of text is typed when it is first asked for. In memory that is done once, and kept. Rows
that are read again for each pass are typed in one of two ways: by a pass of its own or, in a
`guessing` source, as the first rows suggest, with the first pass checking the guess.
"""

import contextlib
import copy
import functools
import itertools
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from gpuctx.encoding.columns import Columns
from gpuctx.errors import InputError
from gpuctx.runtime import cluster
from gpuctx.runtime.backend import HOST
from gpuctx.runtime.progress import progress
from gpuctx.sources.batches import ROW_NAME_HEADINGS, Batch, are_row_names, as_arrow, batch_of
from gpuctx.sources.parts import BATCH_BYTES, Part
from gpuctx.sources.typed import TextRules, converted, examined, with_labels
from gpuctx.values.cells import Conventions
from gpuctx.values.inference import Clues
from gpuctx.values.kinds import NUMBERS
from gpuctx.values.readings import Reading

FIRST_ROWS_BYTES = 2**16


class WrongGuessError(Exception):
    """A late cell changed how a column is read. Now that this is settled, start again."""


@dataclass(frozen=True, eq=False)
class Source:
    """A table, wherever its rows are. Copies made by `replace` share what has been learnt of it."""

    schema: Batch  # every column. Unless there are parts, it holds the rows too
    parts: list[Part] = field(default_factory=list)
    stored_names: Mapping[str, str] = field(default_factory=dict)  # the parts', where they differ
    rules: TextRules = field(default_factory=TextRules)
    row_names: str | None = None  # a column that could hold them
    weights: str | None = None  # a column in which the format itself gives them
    unread: Set[str] = frozenset()  # columns that are not wanted, and may have no cells
    rest: "Source | None" = None  # where the unread columns are, if the others are in memory
    objects: pa.ChunkedArray | None = None  # the rows' names
    own_notes: tuple[str, ...] = ()
    client: Any = None  # of a Dask cluster
    is_share: bool = False  # one part of a settled source, which a worker has
    start: int = 0  # the number of that part's first row
    clues: dict[str, Clues] = field(default_factory=dict)  # from all of a column's cells
    readings: dict[str, Reading] = field(default_factory=dict)  # those that are settled
    guesses: dict[str, Reading] | None = None
    typed: set[str] = field(default_factory=set)  # columns that the schema now holds as values

    @property
    def known_length(self) -> int | None:
        lengths = [part.length for part in self.parts] or [self.schema.length]
        return None if None in lengths else sum(filter(None, lengths))

    @property
    def likely_length(self) -> int:
        """The number of rows or, rather than read them to learn it, an estimate."""
        return sum(part.length or part.likely_length for part in self.parts) or self.schema.length

    @property
    def length(self) -> int:
        if self.known_length is None:
            self.check_guesses()
        return self.known_length or 0

    @property
    def is_delayed(self) -> bool:
        """Whether Dask runs the passes. In one graph, a collection's chunks share common steps."""
        return self.client is not None or (len(self.parts) > 1 and self.parts[0].is_delayed)

    @property
    def on_gpu(self) -> bool:
        """Whether the parts' rows are CuPy's."""
        return bool(self.parts) and self.parts[0].gpu is not None

    @property
    def notes(self) -> list[str]:
        return [*(note for part in self.parts for note in part.notes), *self.own_notes]

    def guessing(self) -> "Source":
        """Return a source that takes no pass to type text, but may raise `WrongGuessError`."""
        can_guess = self.parts and self.guesses is None and not self.is_delayed
        return replace(self, guesses={}) if can_guess else self

    def renamed(self, names: list[str]) -> "Source":
        shown: dict[str | None, str] = dict(zip(self.schema.names, names, strict=True))
        return replace(
            self, schema=self.schema.renamed(names), row_names=shown.get(self.row_names),
            stored_names=dict(zip(names, self.schema.names, strict=True)),
            weights=shown.get(self.weights),
        )  # fmt: skip

    def read_again(self, readings: dict[str, Reading], conventions: Conventions) -> "Source":
        """Return a source that reads text in these ways, and takes these cells for missing too."""
        rules = self.rules
        if conventions.missing:
            missing = *(rules.conventions.missing or ()), *conventions.missing
            rules = replace(rules, conventions=replace(rules.conventions, missing=missing))
            numbers = {name: own for name, own in readings.items() if own.kind in NUMBERS}
            for name, own in numbers.items():
                readings[name] = replace(own, conventions=replace(own.conventions, missing=missing))
        return replace(self, readings=readings, typed=set()).by_rules(rules, {})

    def by_rules(self, rules: TextRules, more: Mapping[str, Any]) -> "Source":
        """Return a source with these rules, and with some more columns."""
        schema = self.schema
        if rules.conventions.missing and schema.matrix and not schema.matrix.is_bool:
            schema = schema.separated()
        ruled = replace(self, schema=schema.extended(more), rules=rules, clues={})
        return replace(ruled, readings=dict(self.readings), typed=set(self.typed))

    def check_guesses(self) -> None:
        self.settle(list(self.guesses or ()))

    def columns(self, names: Sequence[str]) -> tuple[Columns, ...]:
        """Return some columns as values. If there are parts, they have a type but no rows."""
        if self.parts:
            return converted(self.schema.take(names), self.readings_of(names), self.rules, {})
        if fresh := [name for name in self.schema.separate_among(names) if name not in self.typed]:
            groups = self.schema.take(fresh)
            clues = self._first_clues(groups)
            groups, parsed = examined(groups, clues, is_whole=True)
            self._decide(clues)
            self.schema.put(converted(groups, self.readings, self.rules, parsed, is_whole=True))
            self.typed.update(fresh)
        return with_labels(self.schema.take(names), self.rules.nominal)

    def batches(self, names: Sequence[str]) -> Iterator[tuple[int, tuple[Columns, ...]]]:
        """Yield the length and the `columns` of each batch of the parts' rows."""
        readings, is_sound = self.readings_of(names), True
        clues = self._first_clues(self.schema.take(names))
        for batch in self._batches_as_stored(names):
            groups, parsed = examined(batch.take(names), clues)
            if self.rules.conventions.missing:  # which only the host can apply
                groups = tuple(g if g.place == HOST else g.rows(0, g.length, HOST) for g in groups)
            is_sound = is_sound and all(clues[name].allow(readings[name]) for name in clues)
            if is_sound:  # otherwise the pass goes on only to settle the readings
                yield batch.length, converted(groups, readings, self.rules, parsed)
        self._decide(clues)
        if not is_sound:
            raise WrongGuessError

    def readings_of(self, names: Sequence[str]) -> dict[str, Reading]:
        """Return how each of these columns that holds text is read, or is guessed to be."""
        if not self.parts:
            self.columns(names)
        elif self.guesses is None:
            self.settle(names)
        else:
            self._guess([name for name in names if name not in self.guesses], self.guesses)
        known = {**(self.guesses or {}), **self.readings}
        return {name: known[name] for name in names if name in known}

    def settle(self, names: Sequence[str]) -> None:
        """Learn the number of rows, and how to read these columns, by a pass if one is needed."""
        if self.parts and not self.is_share:
            self._decide(self._full_clues(names))

    def _guess(self, names: Sequence[str], guesses: dict[str, Reading]) -> None:
        if not (clues := self._first_clues(self.schema.take(names))):
            return
        for batch in itertools.islice(self._read(self.parts[0], [*clues], FIRST_ROWS_BYTES), 1):
            examined(batch.take([*clues]), clues)
        if any(own.needs_other_columns for own in clues.values()):
            self.settle([*guesses, *clues])
        else:
            guesses.update({name: own.reading(name) for name, own in clues.items()})

    def _first_clues(self, groups: Sequence[Columns]) -> dict[str, Clues]:
        return self.rules.clues([group for group in groups if group.names[0] not in self.readings])

    def _full_clues(self, names: Sequence[str]) -> dict[str, Clues]:
        """Return the clues in all the cells of those columns that are not yet settled."""
        if (clues := self._first_clues(self.schema.take(names))) or self.known_length is None:
            self._show_every_cell(clues)
        return clues

    def _show_every_cell(self, clues: Mapping[str, Clues]) -> None:
        if not self.parts:
            examined(self.schema.take([*clues]), clues, is_whole=True)
        elif not self.is_delayed:
            with progress("Reading", self.known_length) as advance:
                _survey(self, clues, advance)
        else:
            steps = self.tasks(functools.partial(_surveyed, clues=clues), [*clues])
            found = cluster.compute_all(self.client, steps, "Reading")
            for part, (length, notes, seen) in zip(self.parts, found, strict=True):
                part.length, part.notes = length, notes
                for name, own in seen.items():
                    clues[name].join(own)

    def _decide(self, clues: Mapping[str, Clues]) -> None:
        """Settle on readings, given the clues in every cell."""
        if self.known_length == 0 and not self.is_share:
            raise no_rows()
        if again := {name: own for name, own in clues.items() if own.wants_labels_again()}:
            self._show_every_cell(again)
        self.clues.update(clues)
        if any(own.needs_other_columns for own in clues.values()):
            self._see_other_columns()
        others = list(self.clues.values())
        self.readings.update({n: own.reading(n, others, warn=True) for n, own in clues.items()})
        guesses = self.guesses or {}
        if any(guesses[name] != self.readings[name] for name in clues if name in guesses):
            raise WrongGuessError

    def _see_other_columns(self) -> None:
        """They may show what a comma means. They were not asked for, so they may be faulty."""
        source = replace(self.rest, rules=self.rules) if self.rest else self
        names = []
        for name in self.rules.used:
            with contextlib.suppress(InputError):
                if (
                    name not in self.clues
                    and name in source.schema.positions
                    and source.schema.take([name])
                ):
                    names.append(name)
        with contextlib.suppress(InputError):
            self.clues.update(source._full_clues(names))

    def _batches_as_stored(self, names: Sequence[str]) -> Generator[Batch, None, None]:
        for part in self.parts:
            length = 0
            for batch in self._read(part, names, BATCH_BYTES):
                length += batch.length
                yield batch
            if part.length not in (None, length):
                raise InputError("the input has changed since it was first read; scan it again")
            part.length = length

    def _read(self, part: Part, names: Sequence[str], size: float) -> Iterator[Batch]:
        shown = dict(zip(self._stored(names), names or self.rules.used[-1:], strict=True))
        for batch in part.batches(list(shown), size):
            if batch.length:
                yield batch.renamed([shown.get(stored, "") for stored in batch.names])

    def _stored(self, names: Sequence[str]) -> list[str]:
        """Even counting rows takes a column, and that must be one which is used."""
        return [self.stored_names.get(name, name) for name in names or self.rules.used[-1:]]

    def tasks(self, function: Callable[["Source"], Any], names: Sequence[str]) -> list[Any]:
        """Return a delayed call for each part, which its worker gets as a narrower source."""
        bare = replace(self, parts=[], client=None, is_share=True, clues={})
        starts = itertools.accumulate((part.length or 0 for part in self.parts), initial=0)
        stored = self._stored(names)
        return [
            part.task(functools.partial(_on_worker, function, replace(bare, start=start)), stored)
            for part, start in zip(self.parts, starts, strict=False)
        ]


def source_of(data: Any, names: Sequence[str] | None = None) -> Source:
    """Return a source as it is, or the one in an array, a mapping of columns or a dataframe."""
    if isinstance(data, Source):
        return data
    batch, row_names = batch_of(data, names), None
    if batch.first_heading in ROW_NAME_HEADINGS:
        with contextlib.suppress(InputError):  # it may be a column to ignore
            first = batch.names[0]
            row_names = first if are_row_names(as_arrow(batch.take([first])[0])) else None
    return Source(batch, row_names=row_names)


def no_rows() -> InputError:
    return InputError("the table has no rows; give it at least one")


def _on_worker(function: Callable[[Source], Any], source: Source, part: Part) -> Any:
    return function(replace(source, parts=[copy.copy(part)]))


def _survey(source: Source, clues: Mapping[str, Clues], advance: Callable[[int], Any]) -> None:
    """Show the clues every cell that they need."""
    with contextlib.closing(source._batches_as_stored([*clues])) as batches:
        for batch in batches:
            examined(batch.take([*clues]), clues)
            advance(batch.length)
            if source.known_length is not None and all(own.are_complete for own in clues.values()):
                break


def _surveyed(source: Source, clues: Mapping[str, Clues]) -> tuple[Any, ...]:
    """Return the length, notes and clues of a worker's part."""
    _survey(source, clues := copy.deepcopy(clues), lambda rows: None)
    return source.parts[0].length, source.parts[0].notes, clues
