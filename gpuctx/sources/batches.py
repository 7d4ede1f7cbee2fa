"""Some rows of a table, as an array, a sparse matrix, a mapping or a dataframe holds them."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.encoding.columns import ArrayColumns, ArrowColumn, Columns
from gpuctx.encoding.compact import SparseColumns
from gpuctx.errors import InputError
from gpuctx.names import as_names, unique_names
from gpuctx.runtime.backend import HOST, Array, Place, adopted, is_array, place_of
from gpuctx.runtime.threads import cpu_threads, ordered_map
from gpuctx.sources.series import ArrowCells, check_length, column_of, holds_numbers, len_of

ROWS_WORTH_THREADS = 2**21
INDEX_COLUMNS = "__index_level_", "__null_dask_index__"
ROW_NAME_HEADINGS = "", "rownames", "Unnamed: 0"
CHECKED_NAMES = 2**16  # of a table's first rows; a scan could not hold them all


@dataclass(frozen=True)
class Batch:
    """A matrix of numbers, and then separate columns, which cost nothing until they are taken."""

    names: list[str]
    length: int
    matrix: ArrayColumns | None = None
    separate: list[Any] = field(default_factory=list)
    first_heading: Any = None  # as it was given, where there were headings

    @functools.cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @property
    def matrix_width(self) -> int:
        return len(self.matrix.names) if self.matrix else 0

    @property
    def place(self) -> Place:
        """Where the matrix is or, with none, any column that is not on the host."""
        if self.matrix:
            return self.matrix.place
        return next((own for own in map(_place_of, self.separate) if own != HOST), HOST)

    def size_of_a_row(self, names: Sequence[str]) -> int:
        """Return what `working_place` counts for these columns."""
        separate = list(map(self._cells, self.separate_among(names)))
        bools = sum(str(getattr(cells, "dtype", "")).endswith("bool") for cells in separate)
        if self.matrix and self.matrix.is_bool:
            bools += len(names) - len(separate)
        return bools + 8 * (len(names) - bools)

    def separate_among(self, names: Sequence[str]) -> list[str]:
        separate = set(self.names[self.matrix_width :])
        return [name for name in dict.fromkeys(names) if name in separate]

    def take(self, names: Sequence[str]) -> tuple[Columns, ...]:
        """Return some columns. Those never taken may be of any type."""
        width, taken = self.matrix_width, list[Columns]()
        threads = cpu_threads() if self.length >= ROWS_WORTH_THREADS else 1

        def separate(name: str) -> Columns:
            return column_of(self._cells(name), name, self.length)

        for in_matrix, run in itertools.groupby(names, lambda name: self.positions[name] < width):
            if self.matrix and in_matrix:
                taken.append(self.matrix.select(np.array([self.positions[name] for name in run])))
            else:
                taken += ordered_map(separate, run, threads)
        return tuple(taken)

    def check(self, names: Sequence[str]) -> None:
        """Refuse columns that cannot be used, as far as that costs nothing.

        Lists are copied now too, lest they change.
        """
        for name in self.separate_among(names):
            cells = self._cells(name)
            is_complex = isinstance(cells, np.ndarray) and cells.dtype.kind == "c"
            if isinstance(cells, list) or is_complex:
                self.put(self.take([name]))
            elif not isinstance(cells, Columns):
                check_length(cells, name, self.length)

    def put(self, columns: Sequence[Columns]) -> None:
        """Hold some of the separate columns in another form."""
        for column in columns:
            self.separate[self.positions[column.names[0]] - self.matrix_width] = column

    def text(self, name: str) -> pa.ChunkedArray:
        return as_arrow(self.take([name])[0]).cast(pa.large_string())

    def renamed(self, names: list[str]) -> "Batch":
        matrix = self.matrix and replace(self.matrix, names=tuple(names[: self.matrix_width]))
        return replace(self, names=names, matrix=matrix)

    def extended(self, columns: Mapping[str, Any]) -> "Batch":
        separate = [*self.separate, *columns.values()]
        return replace(self, names=[*self.names, *columns], separate=separate)

    def separated(self) -> "Batch":
        """Return the same columns with none in a matrix, so that each can be changed alone."""
        singles = [self.take([name])[0] for name in self.names[: self.matrix_width]]
        return replace(self, matrix=None, separate=[*singles, *self.separate])

    def _cells(self, name: str) -> Any:
        return self.separate[self.positions[name] - self.matrix_width]


def _place_of(cells: Any) -> Place:
    if isinstance(cells, Columns):
        return cells.place
    return place_of(cells) if is_array(cells) else HOST


def as_arrow(column: Columns) -> pa.ChunkedArray:
    """Return the values of a single column that is not cut."""
    if isinstance(column, ArrowColumn):
        return column.values
    _, matrix, _ = next(column.rows(0, column.length, HOST).numbers())
    return pa.chunked_array([pa.array(matrix[:, 0], from_pandas=True)])


def batch_of(data: Any, names: Sequence[str] | None = None, prefix: str = "a") -> Batch:
    """Return the table in a 2-D array, a mapping of columns or a dataframe."""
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
        length = len_of(separate[0], found[0]) if found else len(data)
    elif hasattr(data, "__arrow_c_stream__") and getattr(data, "ndim", 2) == 2:
        table = _arrow_table(data)
        batch = arrow_batch(table.select(without_index(table.schema)))
        found, length, separate = batch.names, batch.length, batch.separate
    elif not holds_numbers(matrix := _matrix(data)):
        length, separate, matrix = len(matrix), [matrix[:, j] for j in range(matrix.shape[1])], None
    width = len(separate)
    if matrix is not None:
        length, width = _checked_shape(matrix)
    first_heading = next(iter(found or ()), None)
    if names is not None:
        found = checked_names(names, width)
    chosen = [f"{prefix}{i}" for i in range(width)] if found is None else unique_names(found)
    if matrix is not None:
        whole = SparseColumns.of if hasattr(matrix, "tocsr") else ArrayColumns
        return Batch(chosen, length, whole(tuple(chosen), matrix, np.arange(width)))
    return Batch(chosen, length, None, separate, first_heading)


def arrow_batch(table: pa.Table) -> Batch:
    cells = list(map(ArrowCells.of, table.schema, table.columns))
    return Batch(table.column_names, table.num_rows, None, cells)


def checked_names(names: Sequence[str], width: int) -> list[str]:
    if len(given := as_names(names)) != width:
        raise InputError(f"names has {len(given):,} entries for {width:,} columns")
    return given


def without_index(schema: pa.Schema) -> list[int]:
    """Return the positions of all columns but an unnamed index that pandas or Dask saved."""
    return [at for at, name in enumerate(schema.names) if not name.startswith(INDEX_COLUMNS)]


def are_row_names(cells: pa.ChunkedArray) -> bool:
    """Whether a first column, with one of the ROW_NAME_HEADINGS, holds the objects' names."""
    try:
        head = cells[:CHECKED_NAMES].cast(pa.large_string())
        return bool(pc.count_distinct(head).as_py() == len(head))
    except pa.ArrowException:  # no name is of such a type
        return False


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
