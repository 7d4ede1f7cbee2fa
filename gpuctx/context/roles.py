"""Sorting a table's columns into attributes, decisions, weights and the rows' names."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuctx.context.rows import Rows
from gpuctx.encoding.columns import Columns
from gpuctx.encoding.weights import check_weights
from gpuctx.errors import InputError
from gpuctx.names import as_names, find_names, unique_names
from gpuctx.runtime.backend import HOST, adopted, is_array, working_place
from gpuctx.sources.batches import Source, source_of
from gpuctx.sources.series import column_of
from gpuctx.sources.typed import fits_for, typed
from gpuctx.values.cells import Conventions
from gpuctx.values.inference import readings_of

ROW_NAMES_NOTE = "The first column holds the rows' names, so it is not an attribute."


@dataclass(frozen=True)
class Roles:
    """Positions in the table, and the decisions and weights that were given apart from it."""

    attributes: list[int]
    decisions: list[int]
    weights: list[int]
    nominal: set[int]
    names_rows: bool
    given_decisions: tuple[Columns, ...]
    given_weights: tuple[Columns, ...]

    @classmethod
    def of(cls, source: Source, decision: Any, weights: Any, ignore: Any, nominal: Any) -> "Roles":
        labelled = set(find_names(nominal, source.names, "column to treat as nominal"))
        ignored = find_names(ignore, source.names, "column to ignore")
        named, weighed = _is_names(decision, source), isinstance(weights, str | int)
        if source.stream and not (named and (weighed or weights is None)):
            raise InputError("the rows are not in memory, so give the decision and weights by name")
        deciding = find_names(decision, source.names, "decision") if named else []
        weighing = find_names(weights, source.names, "column of weights") if weighed else []
        names_rows = source.has_row_names and 0 not in {*labelled, *deciding, *weighing}
        aside = {*ignored, *deciding, *weighing, *[0] * names_rows}
        return cls(
            [index for index in range(len(source.names)) if index not in aside],
            deciding,
            weighing,
            labelled,
            names_rows and 0 not in ignored,
            () if named else _given_decisions(adopted(decision), source),
            () if weighed or weights is None else (column_of(weights, "weights", source.length),),
        )

    def take(self, source: Source, indices: Sequence[int]) -> Iterator[Columns]:
        for is_nominal, run in itertools.groupby(indices, self.nominal.__contains__):
            for group in source.take(list(run)):
                yield replace(group, nominal=True) if is_nominal else group

    def rows(
        self, source: Source, conventions: Conventions, backend: str
    ) -> tuple[Rows, tuple[str, ...]]:
        """Return the rows, with their text read as values, and notes on how."""
        decisions, weights = (
            [next(self.take(source, [index])) for index in indices]
            for indices in (self.decisions, self.weights)
        )
        given = (
            [*self.take(source, self.attributes)],
            [*decisions, *self.given_decisions],
            [*weights, *self.given_weights],
        )
        verbatim = {source.names[index] for index in self.nominal}
        labels = {*source.labels, *(group.names[0] for group in self.given_decisions)}
        stream, settled, length = source.stream, source.readings, source.length
        if stream is not None:
            fits = fits_for(given, conventions, settled, verbatim, labels)
            stream = stream.surveyed(fits)
            settled, length = {**settled, **readings_of(fits)}, stream.length
            stream = replace(stream, conventions=conventions, readings=settled)
        if not length:
            raise InputError("the table has no rows; give it at least one")
        (attributes, deciding, weighing), readings = typed(
            given, conventions, settled, verbatim, labels
        )
        for column in weighing:
            if not check_weights(column) and stream is None:
                raise InputError(
                    f"there are no rows to analyse: every weight in {column.names[0]!r} is 0"
                )

        places = [
            group.place for group in ([source.matrix] if source.matrix else attributes or deciding)
        ]
        home = next((place for place in places if place != HOST), HOST)
        size: float = length * sum(len(g.names) * (1 if g.is_bool else 8) for g in attributes)
        if stream is not None and stream.on_gpu:  # so there is no transfer to repay
            size = math.inf
        rows = Rows(
            attributes, deciding, next(iter(weighing), None), length, len(source.names),
            home, working_place(backend, home, size),
            source.first_as_text() if self.names_rows and not stream else source.objects, readings,
            conventions, backend, stream,
        )  # fmt: skip
        notes = [ROW_NAMES_NOTE] if self.names_rows else []
        return rows, (*notes, *(reading.note for reading in readings.values() if reading.note))


def _is_names(decision: Any, source: Source) -> bool:
    """Whether the decision names columns. A list as long as the table may be labels instead."""
    if decision is None or isinstance(decision, str | int | np.integer):
        return True
    if not isinstance(decision, list | tuple):
        return False
    if len(decision) > max(len(source.names), 100):
        return False
    names = as_names(decision)
    if len(set(names)) < len(names):
        return False
    if {name.casefold() for name in names} <= {name.casefold() for name in source.names}:
        return True
    return len(names) != source.length and all(isinstance(name, str) for name in decision)


def _given_decisions(decision: Any, source: Source) -> tuple[Columns, ...]:
    nested = isinstance(decision, list | tuple) and isinstance(decision[0], list | tuple)
    is_table = hasattr(decision, "columns") or isinstance(decision, dict)
    if nested or is_table or (is_array(decision) and decision.ndim == 2):
        given = source_of(decision, prefix="d")
        if given.length != source.length:
            raise InputError(
                f"the decision has {given.length:,} rows, but the table has {source.length:,}"
            )
        given = replace(given, names=unique_names(given.names, source.names))
        return tuple(given.take([index])[0] for index in range(len(given.names)))
    (name,) = unique_names([getattr(decision, "name", None) or "decision"], source.names)
    return (column_of(decision, name, source.length),)
