"""Taking columns from arrays, mappings and dataframes, without copying where that can be."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.backend import Array, is_array, namespace
from gpuctx.context.columns import ArrayColumns, ArrowColumn, Columns, select_columns
from gpuctx.context.levels import is_text
from gpuctx.errors import InputError, listing
from gpuctx.names import as_names, unique_names
from gpuctx.readers.cells import is_categorical

KNOWN_TYPES = is_text, pa.types.is_decimal, pa.types.is_primitive


@dataclass(frozen=True)
class Source:
    """A table as it was given: one matrix of numbers, or separate columns of any kind."""

    names: list[str]
    length: int
    matrix: Array | None = None
    separate: Sequence[Any] = ()

    def take(self, indices: Sequence[int]) -> tuple[Columns, ...]:
        """Return some columns. Those never taken may be of any type."""
        if self.matrix is None:
            return tuple(column_of(self.separate[i], self.names[i], self.length) for i in indices)
        whole = ArrayColumns(tuple(self.names), self.matrix, np.arange(len(self.names)))
        return select_columns([whole], indices)


def source_of(data: Any, names: Sequence[str] | None = None, prefix: str = "a") -> Source:
    """Return the table in a 2-D array, a mapping of columns or a dataframe."""
    matrix, separate, found = None, [], None
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(type(data), "items")):
        # pandas comes this way too: its Arrow export would add the index as a column.
        found, separate = [name for name, _ in data.items()], [cells for _, cells in data.items()]
        sizes = (len_of(cells, name) for name, cells in zip(found, separate, strict=True))
        length = next(sizes, len(data))
    elif hasattr(data, "__arrow_c_stream__") and getattr(data, "ndim", 2) == 2:
        table = _arrow_table(data)
        found, length = table.column_names, table.num_rows
        separate = list(zip(table.schema, table.columns, strict=True))
        separate = [_ArrowCells(cells, is_categorical(field)) for field, cells in separate]
    else:
        matrix = _matrix(data)
        length, width = matrix.shape
        if not _holds_numbers(matrix):
            separate = [matrix[:, column] for column in range(width)]
            matrix = None
    width = len(separate) if matrix is None else matrix.shape[1]
    if names is not None:
        found = as_names(names)
        if len(found) != width:
            raise InputError(f"names has {len(found):,} entries for {width:,} columns")
    chosen = [f"{prefix}{i}" for i in range(width)] if found is None else unique_names(found)
    return Source(chosen, length, matrix, separate)


@dataclass(frozen=True)
class _ArrowCells:
    values: pa.ChunkedArray
    categorical: bool

    def __len__(self) -> int:
        return len(self.values)


def _not_a_table(data: object) -> InputError:
    hint = "; read a file with gpuctx.read" if isinstance(data, str) else ""
    return InputError(
        "the data must be a 2-D array, a mapping of columns or a dataframe, "
        f"not {type(data).__name__}{hint}"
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
    if data.ndim != 2:
        raise InputError(
            f"the data must have 2 dimensions, rows and columns, not {data.ndim}; "
            "write one column as values[:, None]"
        )
    return data


def _holds_numbers(array: Array) -> bool:
    if isinstance(array, np.ndarray):
        return array.dtype.kind in "biuf" and array.itemsize <= 8 and not np.ma.isMaskedArray(array)
    return bool(namespace(array).isdtype(array.dtype, ("bool", "integral", "real floating")))


def len_of(cells: Any, name: object) -> int:
    if getattr(cells, "ndim", 1) != 1 or isinstance(cells, str | bytes | Mapping | set):
        raise InputError(f"{name!r} must be a 1-D array or list, with one value for each row")
    with contextlib.suppress(TypeError):
        return int(cells.shape[0]) if is_array(cells) else len(cells)
    raise InputError(f"{name!r} must be a 1-D array or list, not {type(cells).__name__}")


def column_of(cells: Any, name: str, length: int) -> Columns:
    """Return one column, given as an array, a list or a series."""
    if (found := len_of(cells, name)) != length:
        raise InputError(f"{name!r} has {found:,} values, but the table has {length:,} rows")
    if isinstance(getattr(cells, "dtype", None), np.dtype) and hasattr(cells, "to_numpy"):
        cells = cells.to_numpy()
    if is_array(cells) and _holds_numbers(cells):
        return ArrayColumns((name,), cells[:, None], np.zeros(1, np.int64))
    try:
        arrow = cells if isinstance(cells, _ArrowCells) else _arrow_cells(cells)
        values = _in_a_known_type(arrow.values)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"column {name!r} must hold only bools, only real numbers, only dates or only text "
            f"({error}); convert it, or leave it out with ignore"
        ) from error
    nominal = is_text(values.type) or pa.types.is_dictionary(values.type)
    return ArrowColumn((name,), values, nominal, ordered=arrow.categorical)


def _arrow_cells(cells: Any) -> _ArrowCells:
    if hasattr(cells, "to_frame") and hasattr(cells, "to_arrow"):  # Polars, whose fields say more
        return source_of(cells.to_frame()).separate[0]  # type: ignore[no-any-return]
    if getattr(getattr(cells, "dtype", None), "name", None) == "category":
        cells = _from_categorical(getattr(cells, "array", cells))
    elif isinstance(cells, np.ndarray) and cells.dtype.kind == "T":
        cells = cells.astype(object)
    elif isinstance(cells, np.ndarray) and cells.dtype.kind in "mM":
        unit, _ = np.datetime_data(cells.dtype)
        if (
            unit in ("Y", "M", "W", "D", "h", "m") and cells.dtype != "M8[D]"
        ):  # Arrow lacks these units
            cells = cells.astype(f"{cells.dtype.kind}8[s]")
    values = _chunked(cells)
    return _ArrowCells(values, pa.types.is_dictionary(values.type))


def _chunked(cells: Any) -> pa.ChunkedArray:
    if not isinstance(cells, pa.Array | pa.ChunkedArray):
        cells = _without_loss(cells, pa.array(cells, from_pandas=True))
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _without_loss(cells: Any, values: Any) -> Any:
    """Check Arrow's reading of Python objects: it forces them into the type of the first."""
    forced = pa.types.is_temporal(values.type) or pa.types.is_integer(values.type)
    if not forced or getattr(cells, "dtype", object) != object:  # noqa: E721
        return values
    present = list(itertools.compress(cells, values.is_valid().to_pylist()))
    if any(getattr(cell, "nanosecond", 0) for cell in present):
        values = pa.array(cells, pa.timestamp("ns", values.type.tz), from_pandas=True)
    if values.drop_null().to_pylist() != present:
        raise TypeError(f"it mixes {listing(sorted({type(cell).__name__ for cell in present}))}")
    return values


def _from_categorical(categorical: Any) -> pa.Array:
    """Wrap the codes of a pandas categorical, which Arrow's own conversion would copy."""
    codes, categories = categorical.codes, categorical.categories
    if hasattr(categories, "closed"):  # the intervals of pandas.cut
        categories = categories.astype(str)
    indices = pa.array(codes, mask=codes < 0 if codes.min() < 0 else None)
    dictionary = _chunked(categories).combine_chunks()
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


def _in_a_known_type(values: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = values.type
    if pa.types.is_dictionary(kind):
        if not isinstance(kind.value_type, pa.BaseExtensionType):
            known = _in_a_known_type(pa.chunked_array([], kind.value_type)).type
            return values if known == kind.value_type else _in_a_known_type(values.cast(known))
    elif kind in (pa.null(), pa.float16()):
        return values.cast(pa.float32())
    elif kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return values.cast(pa.large_string())
    elif pa.types.is_decimal(kind) and kind.bit_width < 128:
        return values.cast(pa.decimal128(kind.precision, kind.scale))
    elif any(is_a(kind) for is_a in KNOWN_TYPES) and not pa.types.is_interval(kind):
        return values
    raise TypeError(f"it holds {kind}")
