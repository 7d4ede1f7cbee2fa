"""A table of attributes, with its decision and weights."""

import copy
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpuctx.backend import HOST, Array, is_array, place_of, working_place
from gpuctx.context.columns import Columns, CutColumn, names_of, select_columns
from gpuctx.context.intervals import cut_columns
from gpuctx.context.keys import concatenate
from gpuctx.context.labels import labelled_classes
from gpuctx.context.outcomes import Outcomes, occurring_values
from gpuctx.context.rows import Rows
from gpuctx.context.sources import Source, column_of, source_of
from gpuctx.context.weights import check_weights
from gpuctx.errors import InputError
from gpuctx.names import as_names, find_names, unique_names
from gpuctx.text import plural


class Context:
    """Objects (rows) with their attributes (columns) and, if there is one, a decision.

    A context keeps references to the data and never changes it.

    Args:
        data: A 2-D NumPy or CuPy array, a mapping of columns, or a dataframe.
        decision: A column name, several names, a 1-D array of labels, a 2-D array with a
            column for each decision, or None. Rows that miss any decision are left out.
        weights: A column name or array that says how many times each row occurs.
        names: Names for the columns. An array's are otherwise `a0`, `a1`, …
        ignore: Columns to leave out.
        nominal: Columns of numbers to treat as labels.
        backend: `"cpu"`, `"cuda"` or `"auto"`.
    """

    def __init__(
        self,
        data: Any,
        decision: Any = None,
        *,
        weights: Any = None,
        names: Sequence[str] | None = None,
        ignore: str | Sequence[str] = (),
        nominal: str | Sequence[str] = (),
        backend: str = "auto",
    ) -> None:
        source = source_of(data, names)
        if not source.length:
            raise InputError("the table has no rows; give it at least one")
        labelled = set(find_names(nominal, source.names, "column to treat as nominal"))
        set_aside = set(find_names(ignore, source.names, "column to ignore"))

        def take(indices: Sequence[int]) -> Iterator[Columns]:
            for is_nominal, run in itertools.groupby(indices, labelled.__contains__):
                for group in source.take(list(run)):
                    yield replace(group, nominal=True) if is_nominal else group

        if _is_names(decision, source):
            chosen = find_names(decision, source.names, "decision")
            decisions = tuple(next(take([index])) for index in chosen)
            set_aside.update(chosen)
        else:
            decisions = _given_decisions(decision, source)

        frequencies = None
        if isinstance(weights, str | int):
            chosen = find_names(weights, source.names, "column of weights")
            frequencies = source.take(chosen)[0]
            set_aside.update(chosen)
        elif weights is not None:
            frequencies = column_of(weights, "weights", source.length)
        if frequencies is not None:
            check_weights(frequencies)

        kept = [index for index in range(len(source.names)) if index not in set_aside]
        attributes = tuple(take(kept))
        places = [group.place for group in attributes or decisions]
        if source.matrix is not None:
            places = [place_of(source.matrix)]
        home = next((place for place in places if place != HOST), HOST)
        size = source.length * sum(min(group.bits, 8 * len(group.names)) for group in attributes)
        place = working_place(backend, home, size)
        size_given = source.length, len(source.names)
        self._rows = Rows(attributes, decisions, frequencies, *size_given, home, place)
        self._outcomes: tuple[Any, ...] | None = None
        self.notes: tuple[str, ...] = ()

    @property
    def attributes(self) -> tuple[str, ...]:
        return names_of(self._rows.attributes)

    @property
    def decisions(self) -> tuple[str, ...]:
        return names_of(self._rows.decisions)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows in the input, whatever their weights, and of attributes."""
        return self._rows.length, len(self.attributes)

    @property
    def cuts(self) -> dict[str, tuple[float, ...]]:
        """The cuts of each column that `discretize` has cut. Give them to it to cut new rows."""
        groups = self._rows.attributes + self._rows.decisions
        return {g.names[0]: g.levels.cuts or () for g in groups if isinstance(g, CutColumn)}

    @property
    def backend(self) -> str:
        return "cuda" if self._rows.place.is_cuda else "cpu"

    @property
    def outcomes(self) -> tuple[Any, ...]:
        """The yes-or-no events of the decision: `True` if it is binary, or else its values."""
        if self._outcomes is None:
            visits = replace(self._rows, attributes=()).visit(occurring_values)
            joint = concatenate([visit.result for visit in visits if visit.result is not None])
            self._outcomes = Outcomes.of(joint.distinct()[0]).names
        return self._outcomes

    def select(self, names: str | Sequence[str] | None) -> "Context":
        """Return a context with only these attributes, in this order. None keeps them all."""
        if names is None:
            return self
        chosen = find_names(names, self.attributes, "attribute")
        narrower = copy.copy(self)
        narrower._rows = replace(
            self._rows, attributes=select_columns(self._rows.attributes, chosen)
        )
        return narrower

    def labels(self, attributes: str | Sequence[str] | None = None) -> Array:
        """Return each row's class, numbered by first appearance, and -1 for a row left out."""
        return self._rows.home.put(labelled_classes(self.select(attributes)._rows)[1])

    def __repr__(self) -> str:
        rows, attributes = self.shape
        decision = ", ".join(map(repr, self.decisions)) or "none"
        size = f"{plural(rows, 'row')}, {plural(attributes, 'attribute')}"
        return f"<Context: {size}, decision {decision}, on {self.backend}>"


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


def as_context(data: Any) -> Context:
    """Return a context as it is, and whatever a context takes as one with no decision."""
    return data if isinstance(data, Context) else Context(data)


def with_cuts(context: Context, cuts: Mapping[str, Sequence[float]]) -> Context:
    """Return a context in which these attributes or decisions are cut into intervals."""
    rows, cut = context._rows, copy.copy(context)
    attributes, decisions = (cut_columns(g, cuts) for g in (rows.attributes, rows.decisions))
    cut._rows, cut._outcomes = replace(rows, attributes=attributes, decisions=decisions), None
    return cut


def rows_of(data: Any) -> Rows:
    return as_context(data)._rows
