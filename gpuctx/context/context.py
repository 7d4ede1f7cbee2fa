"""A table of attributes, with its decision and weights."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gpuctx.context.calls import call
from gpuctx.context.labels import labelled_classes
from gpuctx.context.roles import Roles
from gpuctx.context.rows import Rows
from gpuctx.context.saving import save_rows
from gpuctx.encoding.columns import CutColumns, names_of, select_columns
from gpuctx.encoding.compact import PackedColumns
from gpuctx.encoding.intervals import cut_columns
from gpuctx.encoding.keys import concatenate
from gpuctx.encoding.outcomes import Outcomes, occurring_values
from gpuctx.errors import InputError
from gpuctx.names import as_names, find_names
from gpuctx.results.text import plural
from gpuctx.runtime.backend import HOST, Array, adopted, requested_backend, working_place
from gpuctx.runtime.cluster import check_client
from gpuctx.runtime.fallback import falls_back, gpu_is_full
from gpuctx.sources.batches import Source, source_of
from gpuctx.sources.dask import collection_source, is_collection
from gpuctx.values.cells import Conventions


class Context:
    """Objects (rows) with their attributes (columns) and, if there is one, a decision.

    A context keeps references to the data and never changes it.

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
        called = call(
            "gx.Context", "data", decision=decision, weights=weights, names=names, ignore=ignore,
            nominal=nominal, missing=missing, decimal=decimal, backend=backend,
        )  # fmt: skip
        if is_collection(data):
            data, decision, weights = collection_source(data, decision, weights, names)
        source = source_of(data, names)
        if not source.length and source.stream is None:
            raise InputError("the table has no rows; give it at least one")
        roles = Roles.of(source, decision, weights, ignore, nominal)
        self._rows, notes = roles.rows(source, Conventions.of(decimal, missing), backend)
        self._outcomes: tuple[Any, ...] | None = None
        self.notes: tuple[str, ...] = notes
        self._call = called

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
        context = cls(Source(list(packed.names), packed.length, packed), decision, **options)
        return made_by(
            context,
            call(
                "gx.Context.from_packed",
                "bits",
                attributes=attributes,
                decision=decision,
                **options,
            ),
        )

    @property
    def objects(self) -> np.ndarray | None:
        """The rows' names, if the input gave them."""
        return None if self._rows.objects is None else np.asarray(self._rows.objects.to_numpy())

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
        cut = (zip(g.names, g.levels, strict=True) for g in groups if isinstance(g, CutColumns))
        return {name: levels.edges for pairs in cut for name, levels in pairs}

    @property
    def backend(self) -> str:
        return "cuda" if self._rows.place.is_cuda else "cpu"

    @property
    @falls_back
    def outcomes(self) -> tuple[Any, ...]:
        """The yes-or-no events of the decision: `True` if it is binary, or else its values."""
        if self._outcomes is None:
            visits = replace(rows_of(self), attributes=()).visit(occurring_values)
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
        return made_by(narrower, call(f"{self._call}.select", names=as_names(names)))

    @falls_back
    def labels(self, attributes: str | Sequence[str] | None = None) -> Array:
        """Return each row's class, numbered by first appearance, and -1 for a row left out."""
        return self._rows.home.put(labelled_classes(rows_of(self.select(attributes)))[1])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rows to a `.csv`, `.parquet` or `.cxt` file, whole or not at all."""
        save_rows(self._rows, Path(path))

    def __repr__(self) -> str:
        rows, attributes = self.shape
        decision = ", ".join(map(repr, self.decisions)) or "none"
        size = f"{plural(rows, 'row')}, {plural(attributes, 'attribute')}"
        return f"<Context: {size}, decision {decision}, on {self.backend}>"


def as_context(data: Any) -> Context:
    """Return a context as it is, and whatever a context takes as one with no decision."""
    return data if isinstance(data, Context) else Context(data)


def with_cuts(context: Context, cuts: Mapping[str, Sequence[float]]) -> Context:
    """Return a context in which these attributes or decisions are cut into intervals."""
    rows = context._rows
    attributes, decisions = (cut_columns(g, cuts) for g in (rows.attributes, rows.decisions))
    cut = with_rows(context, replace(rows, attributes=attributes, decisions=decisions))
    return made_by(cut, f"gx.discretize({context._call}, {cut.cuts})")


def made_by(context: Context, called: str) -> Context:
    """Record the call that made a new context."""
    context._call = called
    return context


def call_of(context: Context) -> str:
    return context._call


def with_rows(context: Context, rows: Rows) -> Context:
    """Return a context like this one, over other rows or columns."""
    other = copy.copy(context)
    other._rows, other._outcomes = rows, None
    return other


def on_backend(context: Context, backend: str) -> Context:
    """Return the same context, for work on `"cpu"` or `"cuda"`."""
    rows = context._rows
    place = working_place(backend, rows.home, 0)
    return with_rows(context, replace(rows, backend=backend, place=place))


def on_cluster(context: Context, client: Any) -> Context:
    """Return a context whose parts a Dask cluster summarises. Rows in memory stay here."""
    if client is None:
        return context
    check_client(client)
    rows = context._rows
    return with_rows(
        context, replace(rows, stream=rows.stream and replace(rows.stream, client=client))
    )


def rows_of(data: Any) -> Rows:
    """Return the rows to work on. If the GPU is full, they are worked on here, or not at all."""
    rows = as_context(data)._rows
    if not gpu_is_full() or rows.place == HOST:
        return rows
    if requested_backend(rows.backend) != "auto":
        raise InputError(
            "the GPU has too little free memory; use fewer attributes, or the backend auto or cpu"
        )
    return replace(rows, place=HOST)
