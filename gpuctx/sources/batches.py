"""Taking a table from an array, a sparse matrix, a mapping or a dataframe."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.encoding.columns import ArrayColumns, ArrowColumn, Columns, select_columns
from gpuctx.encoding.compact import SparseColumns
from gpuctx.errors import InputError
from gpuctx.names import as_names, unique_names
from gpuctx.runtime.backend import HOST, Array, adopted, is_array
from gpuctx.runtime.threads import cpu_threads, ordered_map
from gpuctx.sources.formats import ROW_NAME_HEADINGS, names_rows
from gpuctx.sources.formats.arrow import without_index
from gpuctx.sources.series import ArrowCells, column_of, holds_numbers, len_of
from gpuctx.values.inference import Reading

ROWS_WORTH_THREADS = 2**21


@dataclass(frozen=True)
class Source:
    """A table as it was given: a matrix of numbers, then separate columns of any kind."""

    names: list[str]
    length: int
    matrix: ArrayColumns | None = None
    separate: Sequence[Any] = ()
    has_row_names: bool = False  # in its first column
    objects: pa.ChunkedArray | None = None  # the rows' names, where they are no column
    readings: Mapping[str, Reading] = field(default_factory=dict)  # those that are settled
    labels: Sequence[str] = ()  # columns whose text is never numbers or dates
    stream: Any = None  # where the rows are, if the columns here have none

    def take(self, indices: Sequence[int]) -> tuple[Columns, ...]:
        """Return some columns. Those never taken may be of any type."""
        width, taken = len(self.matrix.names) if self.matrix else 0, list[Columns]()
        threads = cpu_threads() if self.length >= ROWS_WORTH_THREADS else 1

        def separate(index: int) -> Columns:
            return column_of(self.separate[index - width], self.names[index], self.length)

        for in_matrix, run in itertools.groupby(indices, lambda index: index < width):
            if self.matrix and in_matrix:
                taken += select_columns([self.matrix], list(run))
            else:
                taken += ordered_map(separate, run, threads)
        return tuple(taken)

    def renamed(self, names: list[str]) -> "Source":
        matrix = self.matrix and replace(self.matrix, names=tuple(names[: len(self.matrix.names)]))
        return replace(self, names=names, matrix=matrix)

    def first_as_text(self) -> pa.ChunkedArray:
        (column,) = self.take([0])
        return as_arrow(column).cast(pa.large_string())


def as_arrow(column: Columns) -> pa.ChunkedArray:
    """Return the values of a single column that is not cut."""
    if isinstance(column, ArrowColumn):
        return column.values
    _, matrix, _ = next(column.rows(0, column.length, HOST).numbers())
    return pa.chunked_array([pa.array(matrix[:, 0], from_pandas=True)])


def source_of(
    data: Any, names: Sequence[str] | None = None, prefix: str = "a", row_names: bool = True
) -> Source:
    """Return the table in a 2-D array, a mapping of columns or a dataframe."""
    if isinstance(data, Source):
        return data
    matrix, found, data = None, None, adopted(data)
    separate: list[Any] = []
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if hasattr(data, "get_columns"):  # Polars
        found, separate, length = data.columns, data.get_columns(), len(data)
    elif hasattr(data, "tocsr"):  # SciPy; some of its matrices are mappings too
        matrix = data
    elif _is_sparse_frame(data):
        found, matrix = list(data.columns), data.sparse.to_coo()
    elif isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(type(data), "items")):
        # pandas comes this way too: its Arrow export would add the index as a column.
        found, separate = [name for name, _ in data.items()], [adopted(c) for _, c in data.items()]
        sizes = (len_of(cells, name) for name, cells in zip(found, separate, strict=True))
        length = next(sizes, len(data))
    elif hasattr(data, "__arrow_c_stream__") and getattr(data, "ndim", 2) == 2:
        table = without_index(_arrow_table(data))
        found, length = table.column_names, table.num_rows
        separate = list(map(ArrowCells.of, table.schema, table.columns))
    elif not holds_numbers(matrix := _matrix(data)):
        length, separate, matrix = len(matrix), [matrix[:, j] for j in range(matrix.shape[1])], None
    width = len(separate)
    if matrix is not None:
        length, width = _checked_shape(matrix)
    headings = [] if found is None else found[:1]
    if names is not None:
        found = as_names(names)
        if len(found) != width:
            raise InputError(f"names has {len(found):,} entries for {width:,} columns")
    chosen = [f"{prefix}{i}" for i in range(width)] if found is None else unique_names(found)
    if matrix is not None:
        whole = SparseColumns.of if hasattr(matrix, "tocsr") else ArrayColumns
        return Source(chosen, length, whole(tuple(chosen), matrix, np.arange(width)))
    source = Source(chosen, length, None, separate)
    if row_names and headings and headings[0] in ROW_NAME_HEADINGS and length:
        with contextlib.suppress(InputError):  # it may be a column to ignore
            return replace(source, has_row_names=names_rows(headings[0], source.first_as_text()))
    return source


def _is_sparse_frame(data: Any) -> bool:
    kinds = data.dtypes if hasattr(data, "sparse") and hasattr(data, "columns") else ()
    return len(kinds) > 0 and all(kind.fill_value == 0 for kind in kinds)


def _not_a_table(data: object) -> InputError:
    hint = "; read a file with gpuctx.read" if isinstance(data, str) else ""
    if (kind := type(data).__name__) in ("Partition", "Moments"):
        hint = "; counting takes a partition, linear analysis takes moments, and some need the rows"
    return InputError(
        f"the data must be a 2-D array, a mapping of columns or a dataframe, not {kind}{hint}"
    )


def _arrow_table(data: Any) -> pa.Table:
    try:
        return (
            data
            if isinstance(data, pa.Table)
            else pa.RecordBatchReader.from_stream(data).read_all()
        )
    except pa.ArrowInvalid as error:
        raise InputError(
            f"this {type(data).__name__} cannot be taken as a table ({error}); convert or drop "
            "any column of a type that Arrow lacks"
        ) from error


def _matrix(data: Any) -> Array:
    if isinstance(data, list | tuple):
        if len({len(row) if hasattr(row, "__len__") else None for row in data}) > 1:
            raise InputError("the rows differ in length; give every row a value for each column")
        data = np.array(data, object) if data else np.empty((0, 0))
    elif isinstance(data, np.matrix) or (not is_array(data) and hasattr(data, "__array__")):
        data = np.asarray(data)
    if not is_array(data):
        raise _not_a_table(data)
    _checked_shape(data)
    return data


def _checked_shape(data: Any) -> tuple[int, int]:
    if data.ndim != 2:
        raise InputError(
            f"the data must have 2 dimensions, rows and columns, not {data.ndim}; "
            "write one column as values[:, None]"
        )
    return int(data.shape[0]), int(data.shape[1])
