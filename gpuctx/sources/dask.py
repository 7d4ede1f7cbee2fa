"""Dask arrays and dataframes, as sources with a part for each chunk."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.errors import InputError
from gpuctx.names import find_names, unique_names
from gpuctx.runtime.backend import Place, is_array, place_of
from gpuctx.runtime.cluster import delayed
from gpuctx.sources.batches import Batch, batch_of
from gpuctx.sources.parts import Part
from gpuctx.sources.source import Source
from gpuctx.sources.typed import TextRules


@dataclass
class DaskTable:
    """A Dask array or dataframe, with any decision and weights that were given apart from it."""

    table: Any
    names: list[str]
    apart: Mapping[str, Any]
    graphs: dict[tuple[str, ...], list[Any]] = field(default_factory=dict)

    @functools.cached_property
    def can_narrow(self) -> bool:
        """Whether it is a frame whose chunks hold the same rows, whichever columns are asked for.

        That is so if each step works chunk by chunk. Others, such as a shuffle, go by the columns.
        """
        if not (hasattr(self.table, "columns") and self.table.columns.is_unique):
            return False
        steps = (step for one in (self.table, *self.apart.values()) for step in one.expr.walk())
        return all("Blockwise" in (kind.__name__ for kind in type(step).__mro__) for step in steps)

    def chunks(self, columns: Sequence[str]) -> list[Any]:
        """Return a delayed batch for each chunk, with at least these columns."""
        if (key := tuple(columns) if self.can_narrow else ()) not in self.graphs:
            table, names, apart = self.table, self.names, dict(self.apart)
            if self.can_narrow:
                with contextlib.suppress(KeyError):  # some steps of Dask's need all their columns
                    own = [name for name in columns if name not in apart] or names[-1:]
                    labels = table.columns[find_names(own, names, "column")]
                    table, names = table[list(labels)].simplify(), own
                    apart = {name: one.simplify() for name, one in apart.items()}
            # Optimising a frame joins its chunks, and would give each series a shuffle of its own.
            optimize = not hasattr(table, "columns") or not (self.can_narrow or apart)
            pieces = (one.to_delayed(optimize_graph=optimize) for one in (table, *apart.values()))
            joined = delayed(functools.partial(_joined, names, list(apart)))
            flat = (own if isinstance(own, list) else own.ravel() for own in pieces)
            self.graphs[key] = list(map(joined, *flat))
        return self.graphs[key]


def _joined(names: list[str], others: list[str], table: Any, *columns: Any) -> Batch:
    return batch_of(table).renamed(names).extended(dict(zip(others, columns, strict=True)))


@dataclass
class ChunkPart(Part):
    collection: DaskTable
    index: int

    def batches(self, columns: Sequence[str], size: float) -> Iterator[Batch]:
        yield self.collection.chunks(columns)[self.index].compute()

    def task(self, function: Callable[[Part], Any], columns: Sequence[str]) -> Any:
        call = functools.partial(_with_chunk, function, self.length)
        return delayed(call)(self.collection.chunks(columns)[self.index])


@dataclass
class ComputedChunk(Part):
    batch: Batch

    def batches(self, columns: Sequence[str], size: float) -> Iterator[Batch]:
        yield self.batch


def _with_chunk(function: Callable[[Part], Any], length: int | None, batch: Batch) -> Any:
    return function(ComputedChunk(batch, length=length, gpu=_gpu_of(batch.place)))


def _gpu_of(place: Place) -> int | None:
    return place.device.id if place.is_cuda else None


def is_collection(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def collection_source(
    data: Any, names: Sequence[str] | None, decision: Any = None, weights: Any = None
) -> tuple[Source, Any, Any]:
    """Return a source, and the decision and weights as the names of its columns."""
    if getattr(data, "ndim", 0) != 2:
        raise InputError("a Dask collection must be a dataframe or an array with 2 dimensions")
    if hasattr(data, "columns"):
        empty, gpu = data._meta, None
    else:
        data = data.rechunk({1: -1})
        empty = np.empty((0, data.shape[1]), data.dtype)
        gpu = _gpu_of(place_of(data._meta)) if is_array(data._meta) else None
    schema, roles = batch_of(empty, names), {"decision": decision, "weights": weights}
    apart: dict[str, Any] = {}
    for role, given in roles.items():
        if hasattr(given, "dtype") and np.ndim(given):
            title = given.name if hasattr(given, "index") and given.name else role
            (roles[role],) = unique_names([title], [*schema.names, *apart])
            apart[roles[role]] = _aligned(given, data, role)
    collection = DaskTable(data, schema.names, apart)
    if hasattr(data, "columns"):
        lengths = [None] * (
            data.npartitions if collection.can_narrow else len(collection.chunks(()))
        )
    else:
        lengths = [None if size != size else size for size in data.chunks[0]]
    parts: list[Part] = [
        ChunkPart(collection, index, length=length, gpu=gpu, is_delayed=True)
        for index, length in enumerate(lengths)
    ]
    schema = schema.extended({name: _no_rows(column) for name, column in apart.items()})
    rules = TextRules(labels={name for name in apart if name is roles["decision"]})
    return Source(schema, parts, rules=rules), roles["decision"], roles["weights"]


def _no_rows(column: Any) -> Any:
    if column.dtype == object:  # with no cell to go by, it would be taken for numbers
        return pa.array([], pa.string())
    return column._meta if hasattr(column, "index") else np.empty(0, column.dtype)


def _aligned(column: Any, data: Any, role: str) -> Any:
    """Return a column in the same chunks as the data."""
    import dask.array

    if np.ndim(column) != 1:
        raise InputError(f"beside a Dask collection, the {role} must be 1-D, or columns' names")
    if hasattr(data, "columns"):
        if getattr(column, "npartitions", None) != data.npartitions:
            raise InputError(
                f"the {role} must be a column's name, or a series with the frame's partitions"
            )
        return column
    if not is_collection(column):
        column = dask.array.from_array(np.asarray(column), -1)
    column = dask.array.asarray(column)
    if np.isnan(data.shape[0]) and column.npartitions == data.npartitions:
        return column
    try:
        return column.rechunk((data.chunks[0],))
    except ValueError as error:
        raise InputError(
            f"the {role} has {column.shape[0]:,} values, but the table has {data.shape[0]:,} rows"
        ) from error
