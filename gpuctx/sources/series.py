"""Taking one column from an array, a list or a series, without copying where that can be."""

import contextlib
import datetime
import decimal
import itertools
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.encoding.buffers import with_nulls
from gpuctx.encoding.columns import ArrayColumns, ArrowColumn, Columns
from gpuctx.encoding.dictionaries import without_views
from gpuctx.errors import InputError, listing
from gpuctx.results.text import label
from gpuctx.runtime.backend import Array, adopted, is_array, namespace
from gpuctx.values.cells import Conventions, is_categorical, is_declared, is_text
from gpuctx.values.inference import Clues

SCALARS = str, int, float, decimal.Decimal, datetime.date, datetime.time, uuid.UUID
KNOWN_TYPES = is_text, pa.types.is_decimal, pa.types.is_primitive
FEW_CATEGORIES = 256
UNITS_THAT_ARROW_LACKS = "Y", "M", "W", "D", "h", "m"
PANDAS_SPANS = "interval", "period"  # which become labels, in their own order


@dataclass(frozen=True)
class ArrowCells:
    values: pa.ChunkedArray
    categorical: bool
    declared: bool = False

    @classmethod
    def of(cls, field: pa.Field, values: pa.ChunkedArray) -> "ArrowCells":
        return cls(values, is_categorical(field), is_declared(field))

    def __len__(self) -> int:
        return len(self.values)


def holds_numbers(array: Array) -> bool:
    if isinstance(array, np.ndarray):
        return array.dtype.kind in "biuf" and array.itemsize <= 8 and not np.ma.isMaskedArray(array)
    return bool(namespace(array).isdtype(array.dtype, ("bool", "integral", "real floating")))


def len_of(cells: Any, name: object) -> int:
    if getattr(cells, "ndim", 1) != 1 or isinstance(cells, str | bytes | Mapping | set):
        raise InputError(f"{name!r} must be a 1-D array or list, with one value for each row")
    with contextlib.suppress(TypeError):
        return int(cells.shape[0]) if is_array(cells) else len(cells)
    raise InputError(f"{name!r} must be a 1-D array or list, not {type(cells).__name__}")


def check_length(cells: Any, name: str, length: int) -> None:
    if (found := len_of(cells, name)) != length:
        raise InputError(f"{name!r} has {found:,} values, but the table has {length:,} rows")


def column_of(cells: Any, name: str, length: int) -> Columns:
    """Return one column, given as an array, a list or a series."""
    if isinstance(cells := adopted(cells), Columns):
        return cells
    check_length(cells, name, length)
    if isinstance(getattr(cells, "dtype", None), np.dtype) and hasattr(cells, "to_numpy"):
        cells = cells.to_numpy()
    elif hasattr(cells, "sparse"):  # pandas
        cells = cells.sparse.to_dense().to_numpy()
    if is_array(cells) and holds_numbers(cells):
        return ArrayColumns((name,), cells[:, None], np.zeros(1, np.int64))
    try:
        arrow = cells if isinstance(cells, ArrowCells) else _arrow_cells(cells)
        values = _in_a_known_type(arrow.values)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"column {name!r} must hold bools, real numbers, dates or text "
            f"({error}); convert it, or leave it out with ignore"
        ) from error
    nominal = is_text(values.type) or pa.types.is_dictionary(values.type)
    return ArrowColumn((name,), values, nominal, ordered=arrow.categorical, exact=arrow.declared)


def _arrow_cells(cells: Any) -> ArrowCells:
    if hasattr(cells, "to_frame") and hasattr(cells, "to_arrow"):  # Polars, whose fields say more
        return _from_polars(cells)
    kind = getattr(getattr(cells, "dtype", None), "name", "")
    if kind == "category" or kind.startswith(PANDAS_SPANS):
        cells = getattr(cells, "array", cells)
        cells = _from_categorical(cells if kind == "category" else cells.astype("category"))
    elif isinstance(cells, np.ndarray) and cells.dtype.kind == "T":
        cells = cells.astype(object)
    elif isinstance(cells, np.ndarray) and cells.dtype.kind in "mM":
        unit, _ = np.datetime_data(cells.dtype)
        if unit in UNITS_THAT_ARROW_LACKS and cells.dtype != "M8[D]":
            cells = cells.astype(f"{cells.dtype.kind}8[s]")
    values = _chunked(cells)
    return ArrowCells(values, pa.types.is_dictionary(values.type))


def _from_polars(series: Any) -> ArrowCells:
    if str(series.dtype).startswith("Categorical") and _can_list(series.dtype):
        # A Categorical's own export takes ten times as long as counting, to drop the categories
        # of other series. That matters only if they are many, or could change how it is read.
        categories, codes = series.dtype.categories.to_series(), series.to_physical()
        if len(categories) > FEW_CATEGORIES:
            categories = categories[: (codes.max() or 0) + 1]
        chunk = pa.DictionaryArray.from_arrays(codes.to_arrow(), categories.to_arrow(), safe=False)
        clues = Clues.start(Conventions(), only_labels=True)
        clues.glance(values := pa.chunked_array([chunk]))
        if len(categories) <= FEW_CATEGORIES and not clues.kinds:
            return ArrowCells(values, categorical=False)
    if str(series.dtype) in ("Int128", "UInt128"):
        series = series.cast(str)
    table = pa.RecordBatchReader.from_stream(series.to_frame()).read_all()
    return ArrowCells.of(table.field(0), table.column(0))


def _can_list(categorical: Any) -> bool:
    """Older releases of Polars cannot list the categories that series share."""
    return hasattr(getattr(categorical, "categories", None), "to_series")


def _chunked(cells: Any) -> pa.ChunkedArray:
    if not isinstance(cells, pa.Array | pa.ChunkedArray):
        try:
            cells = _without_loss(cells, pa.array(cells, from_pandas=True))
        except (pa.ArrowInvalid, TypeError, OverflowError):
            cells = _written_out(cells)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _written_out(cells: Any) -> pa.Array:
    """Return values of several types as text, which is then read as a file's is."""
    texts = []
    for cell in cells:
        cell = cell.item() if isinstance(cell, np.number | np.bool_) else cell
        is_missing = (
            cell is None
            or type(cell).__name__ == "NAType"
            or (isinstance(cell, SCALARS) and cell != cell)
        )
        if not (is_missing or isinstance(cell, SCALARS)):
            raise TypeError(f"it holds {type(cell).__name__}")
        texts.append(None if is_missing else label(cell))
    return pa.array(texts, pa.large_string())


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
    if categories.dtype.name.startswith(PANDAS_SPANS):
        categories = categories.astype(str)
    indices = with_nulls(codes, codes >= 0 if codes.min(initial=0) < 0 else None)
    dictionary = _chunked(categories).combine_chunks()
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


def _in_a_known_type(values: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = values.type
    if pa.types.is_dictionary(kind):
        if not isinstance(kind.value_type, pa.BaseExtensionType):
            kind = (values := without_views(values)).type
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
