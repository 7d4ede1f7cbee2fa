"""Dask arrays and dataframes, as streams with a part for each chunk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.errors import InputError
from gpuctx.names import unique_names
from gpuctx.runtime.backend import is_array, place_of
from gpuctx.sources.batches import Source, source_of
from gpuctx.sources.source import Stream


@dataclass
class ChunkPart:
    length: int | None
    extras: Sequence[str]  # the names of the decision and the weights, if they were given apart
    notes: tuple[str, ...] = ()

    def pieces(self, columns: Sequence[str], *chunk: Any) -> Iterator[Source]:
        (given,) = chunk
        if hasattr(given, "dask"):  # there is no cluster, so Dask's own scheduler computes it
            given = given.compute()
        yield _joined(*given, names=self.extras)


def _joined(table: Any, *extras: Any, names: Sequence[str]) -> Source:
    source = source_of(table, row_names=False)
    return replace(source, names=[*source.names, *names], separate=[*source.separate, *extras])


def is_collection(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def collection_source(
    data: Any, decision: Any, weights: Any, names: Sequence[str] | None
) -> tuple[Source, Any, Any]:
    """Return a source with no rows at hand, and the decision and weights as its columns' names."""
    import dask

    if getattr(data, "ndim", 0) != 2:
        raise InputError("a Dask collection must be a dataframe or an array with 2 dimensions")
    is_frame = hasattr(data, "columns")
    data = data if is_frame else data.rechunk({1: -1})
    empty = data._meta if is_frame else np.empty((0, data.shape[1]), data.dtype)
    given = {"decision": decision, "weights": weights}
    apart = {
        role: _aligned(one, data, role)
        for role, one in given.items()
        if hasattr(one, "dtype") and np.ndim(one)
    }
    table = source_of(empty, names, row_names=False)
    titles = (
        one.name if hasattr(one, "index") and one.name else role for role, one in apart.items()
    )
    extras = unique_names(titles, [*table.names, *source_of(empty).names])
    given.update(zip(apart, extras, strict=True))
    source = _joined(empty, *map(_no_rows, apart.values()), names=extras)
    stored = dict(zip([*table.names, *extras], source.names, strict=True))
    pieces = zip(
        *(
            one.to_delayed() if hasattr(one, "index") else one.to_delayed().ravel()
            for one in (data, *apart.values())
        ),
        strict=True,
    )
    chunks = [dask.delayed(tuple)(list(piece)) for piece in pieces]
    lengths = (
        [None] * len(chunks)
        if is_frame
        else [None if size != size else size for size in data.chunks[0]]
    )
    on_gpu = is_array(data._meta) and place_of(data._meta).is_cuda
    parts = [ChunkPart(length, extras) for length in lengths]
    stream = Stream(parts, stored, chunks=chunks, on_gpu=on_gpu)
    return (
        replace(
            source.renamed(list(stored)), stream=stream, labels=extras[:1] * ("decision" in apart)
        ),
        given["decision"],
        given["weights"],
    )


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
    try:
        return (
            column
            if np.isnan(data.shape[0]) and column.npartitions == data.npartitions
            else column.rechunk((data.chunks[0],))
        )
    except ValueError as error:
        raise InputError(
            f"the {role} has {column.shape[0]:,} values, but the table has {data.shape[0]:,} rows"
        ) from error
