"""A table of attributes, with its decision and weights."""

import contextlib
import copy
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gpuctx.context.calls import call
from gpuctx.context.labels import labelled_classes
from gpuctx.context.roles import with_roles
from gpuctx.context.rows import Rows
from gpuctx.context.saving import save_rows
from gpuctx.encoding.compact import PackedColumns
from gpuctx.encoding.intervals import in_intervals, intervals_for
from gpuctx.encoding.keys import concatenate
from gpuctx.encoding.levels import Levels
from gpuctx.encoding.outcomes import Outcomes, occurring_values
from gpuctx.encoding.weights import check_weights
from gpuctx.errors import InputError
from gpuctx.names import as_names, names_among
from gpuctx.results.text import plural
from gpuctx.runtime.backend import HOST, Array, adopted, requested_backend, working_place
from gpuctx.runtime.cluster import check_client
from gpuctx.runtime.fallback import falls_back, gpu_is_full
from gpuctx.sources.batches import Batch
from gpuctx.sources.dask import collection_source, is_collection
from gpuctx.sources.source import Source, WrongGuessError, no_rows, source_of
from gpuctx.values.cells import Conventions
from gpuctx.values.readings import Reading

Result = TypeVar("Result")


class Context:
    """Objects (rows) with their attributes (columns) and, if there is one, a decision.

    A context keeps references to the data and never changes it. It looks at an attribute's cells
    only when they are first needed.

    Args:
        data: A 2-D array, tensor or sparse matrix, a mapping of columns, or a dataframe.
        decision: A column name, several names, a 1-D array of labels, a 2-D array with a
            column for each decision, or None. Rows that miss any decision are left out.
        weights: A column name or array that says how many times each row occurs.
        names: Names for the columns. An array's are otherwise `a0`, `a1`, …
        ignore: Columns to leave out.
        nominal: Columns to treat as labels, whatever they look like.
        missing: More cells that mean missing, such as `-999`. If it is empty or has `""`, it
            replaces the usual ones.
        decimal: `"."` or `","`, for text that could be read either way, such as `1,234`.
        backend: `"cpu"`, `"cuda"` or `"auto"`.

    Examples:
        >>> gx.Context({"sky": ["clear", "grey"], "rain": [False, True]}, "rain", backend="cpu")
        <Context: 2 rows, 1 attribute, decision 'rain', on cpu>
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
        missing: Any = None,
        decimal: str | None = None,
        backend: str = "auto",
    ) -> None:
        self._call = call(
            "gx.Context", "data", decision=decision, weights=weights, names=names, ignore=ignore,
            nominal=nominal, missing=missing, decimal=decimal, backend=backend,
        )  # fmt: skip
        if is_collection(data):
            data, decision, weights = collection_source(data, names, decision, weights)
        source = source_of(data, names)
        if source.known_length == 0:
            raise no_rows()
        conventions = Conventions.of(decimal, missing)
        self._source, self._roles = with_roles(
            source, decision, weights, ignore, nominal, conventions
        )
        self._width = len(source.schema.names)  # with the columns that are no attributes
        self._backend, self._home = backend, source.schema.place
        size = source.likely_length * source.schema.size_of_a_row(self.attributes)
        self._place = working_place(backend, self._home, math.inf if source.on_gpu else size)
        self._intervals: dict[str, Levels] = {}
        self._notes: tuple[str, ...] = ()
        self._rows: Rows | None = None
        self._outcomes: tuple[Any, ...] | None = None
        if not source.parts:
            self._source.schema.check(self.attributes)
            self._source.columns(self.decisions)  # which every analysis needs
            for column in self._source.columns(self._roles.weights):
                if not check_weights(column):
                    raise InputError(
                        f"there are no rows to analyse: every weight in {column.names[0]!r} is 0"
                    )

    @classmethod
    def from_packed(
        cls, bits: Any, attributes: int | Sequence[str], decision: Any = None, **options: Any
    ) -> "Context":
        """Return a context over the rows of `np.packbits(matrix, axis=1)`, on the host or a device.

        Args:
            attributes: The number of columns that were packed, or their names.
            options: Those of `Context`.
        """
        packed = PackedColumns.of(adopted(bits), attributes)
        context = cls(Source(Batch(list(packed.names), packed.length, packed)), decision, **options)
        arguments = {"attributes": attributes, "decision": decision, **options}
        return changed(context, call=call("gx.Context.from_packed", "bits", **arguments))

    @property
    def objects(self) -> np.ndarray | None:
        """The rows' names, if the input gave them."""
        return None if self._source.objects is None else np.asarray(self._source.objects.to_numpy())

    @property
    def attributes(self) -> tuple[str, ...]:
        return self._roles.attributes

    @property
    def decisions(self) -> tuple[str, ...]:
        return self._roles.decisions

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows in the input, whatever their weights, and of attributes."""
        return self._source.length, len(self.attributes)

    @property
    def cuts(self) -> dict[str, tuple[float, ...]]:
        """The cuts of each column that `discretize` has cut. Give them to it to cut new rows."""
        names = (name for name in self.attributes + self.decisions if name in self._intervals)
        return {name: self._intervals[name].edges for name in names}

    @property
    def notes(self) -> tuple[str, ...]:
        """What was guessed, skipped or left as text in reading these columns."""
        readings = readings_of(self).values()
        notes = [*self._source.notes, *(note for own in readings for note in own.notes)]
        return tuple(dict.fromkeys([*notes, *self._notes]))

    @property
    def backend(self) -> str:
        return "cuda" if self._place.is_cuda else "cpu"

    @property
    @falls_back
    def outcomes(self) -> tuple[Any, ...]:
        """The yes-or-no events of the decision: `True` if it is binary, or else its values."""
        if self._outcomes is None:
            visits = rows_of(self.select(())).visit(occurring_values)
            joint = concatenate([visit.result for visit in visits if visit.result is not None])
            self._outcomes = Outcomes.of(joint.distinct()[0]).names
        return self._outcomes

    def select(self, names: str | Sequence[str] | None) -> "Context":
        """Return a context with only these attributes, in this order. None keeps them all."""
        if names is None:
            return self
        roles = replace(self._roles, attributes=names_among(names, self.attributes, "attribute"))
        return changed(self, roles=roles, call=call(f"{self._call}.select", names=as_names(names)))

    @falls_back
    def labels(self, attributes: str | Sequence[str] | None = None) -> Array:
        """Return each row's class, numbered by first appearance, and -1 for a row left out."""
        return self._home.put(labelled_classes(rows_of(self.select(attributes)))[1])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rows to a `.csv`, `.parquet` or `.cxt` file, whole or not at all."""
        save_rows(rows_of(self), Path(path))

    def __repr__(self) -> str:
        length, attributes = self._source.known_length, plural(len(self.attributes), "attribute")
        rows = "rows not yet counted" if length is None else plural(length, "row")
        decision = ", ".join(map(repr, self.decisions)) or "none"
        return f"<Context: {rows}, {attributes}, decision {decision}, on {self.backend}>"


def as_context(data: Any) -> Context:
    """Return a context as it is, and whatever a context takes as one with no decision."""
    return data if isinstance(data, Context) else Context(data)


def changed(context: Context, **fields: Any) -> Context:
    """Return a context that differs in some of its private fields."""
    other = copy.copy(context)
    vars(other).update(
        {f"_{name}": value for name, value in fields.items()}, _rows=None, _outcomes=None
    )
    return other


def with_cuts(
    context: Context, cuts: Mapping[str, Sequence[float]], notes: Sequence[str] = ()
) -> Context:
    """Return a context in which these attributes or decisions are cut into intervals."""
    names = [name for name in context.attributes + context.decisions if name in cuts]
    intervals = context._intervals | intervals_for(context._source.columns(names), cuts)
    cut = changed(context, intervals=intervals, notes=(*context._notes, *notes))
    return changed(cut, call=f"gx.discretize({context._call}, {cut.cuts})")


def call_of(context: Context) -> str:
    return context._call


def is_scanned(context: Context) -> bool:
    return bool(context._source.parts)


def readings_of(context: Context) -> dict[str, Reading]:
    """Return how each of a context's columns of text is read."""
    return context._source.readings_of(context._roles.counted)


def on_backend(context: Context, backend: str) -> Context:
    """Return the same context, for work on `"cpu"` or `"cuda"`."""
    return changed(context, backend=backend, place=working_place(backend, context._home, 0))


def on_cluster(context: Context, client: Any) -> Context:
    """Return a context whose parts a Dask cluster summarises. Rows in memory stay here."""
    if client is None:
        return context
    check_client(client)
    return changed(context, source=replace(context._source, client=client))


def in_fewer_passes(context: Context, work: Callable[[Context], Result]) -> Result:
    """Do some work whose first pass over a stream also types its text.

    It goes by the first rows. If a later cell shows them to mislead, the work is done again. The
    result must hold on to no context.
    """
    if (source := context._source.guessing()) is not context._source:
        with contextlib.suppress(WrongGuessError):
            try:
                result = work(changed(context, source=source))
            except InputError:
                source.check_guesses()  # which may have been the cause
                raise
            source.check_guesses()
            return result
    return work(context)


def rows_of(data: Any) -> Rows:
    """Return the rows to work on. If the GPU is full, they are worked on here, or not at all."""
    context = as_context(data)
    rows = context._rows = context._rows or _rows_in(context)
    if not gpu_is_full() or rows.place == HOST:
        return rows
    if requested_backend(rows.backend) != "auto":
        raise InputError(
            "the GPU has too little free memory; use fewer attributes, or the backend auto or cpu"
        )
    return replace(rows, place=HOST)


def _rows_in(context: Context) -> Rows:
    source, roles = context._source, context._roles
    source.readings_of(roles.counted)  # all at once, since for a stream it may take a pass
    attributes = in_intervals(source.columns(roles.attributes), context._intervals)
    decisions = in_intervals(
        [source.columns([name])[0] for name in roles.decisions], context._intervals
    )
    weights = next(iter(source.columns(roles.weights)), None)
    return Rows(
        attributes, decisions, weights, source.schema.length, context._home, context._place,
        source.objects, context._backend, source if source.parts else None,
    )  # fmt: skip
