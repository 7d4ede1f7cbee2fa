"""Dask arrays and dataframes, as sources with a part for each chunk."""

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

    def chunks(self, columns: Sequence[str]) -> list[Any]:
        """Return a delayed batch for each chunk. A frame computes only these columns."""
        if (key := tuple(columns)) not in self.graphs:
            table, names = self.table, self.names
            if hasattr(table, "columns") and table.columns.is_unique:
                names = [name for name in columns if name not in self.apart] or names[:1]
                table = table[list(table.columns[find_names(names, self.names, "column")])]
            apart = {name: self.apart[name] for name in columns if name in self.apart}
            joined = delayed(functools.partial(_joined, names, list(apart)))
            self.graphs[key] = list(map(joined, *map(_chunks_of, [table, *apart.values()])))
        return self.graphs[key]


def _chunks_of(collection: Any) -> list[Any]:
    if not hasattr(collection, "index"):
        return list(collection.to_delayed().ravel())
    # Full optimisation joins partitions, and how many depends on which columns are asked for.
    return list(collection.simplify().to_delayed(optimize_graph=False))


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
        empty, lengths, gpu = data._meta, [None] * data.npartitions, None
    else:
        data = data.rechunk({1: -1})
        empty = np.empty((0, data.shape[1]), data.dtype)
        lengths = [None if size != size else size for size in data.chunks[0]]
        gpu = _gpu_of(place_of(data._meta)) if is_array(data._meta) else None
    schema, roles = batch_of(empty, names), {"decision": decision, "weights": weights}
    apart: dict[str, Any] = {}
    for role, given in roles.items():
        if hasattr(given, "dtype") and np.ndim(given):
            title = given.name if hasattr(given, "index") and given.name else role
            (roles[role],) = unique_names([title], [*schema.names, *apart])
            apart[roles[role]] = _aligned(given, data, role)
    collection = DaskTable(data, schema.names, apart)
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
