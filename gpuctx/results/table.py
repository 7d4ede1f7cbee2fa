"""The result table."""

import functools
import html
import numbers
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Concatenate, TypeAlias

import numpy as np
import pyarrow as pa

from gpuctx.errors import InputError
from gpuctx.names import as_names, find_names
from gpuctx.results.text import cell, grid, label, plural, printable
from gpuctx.results.writers import replacing, suffix_among, write_csv, write_json, write_parquet
from gpuctx.runtime.backend import HOST, Array, Place, is_array, namespace, to_host
from gpuctx.runtime.fallback import Arguments, Result, falls_back, gpu_is_full

RowNumbers: TypeAlias = Array | None
"""Row numbers, or None for every row."""

Column: TypeAlias = Callable[[RowNumbers], Array]
"""Computes some rows of a column: as an array of numbers or objects, or as an Arrow array."""

PRINTED_ROWS = 20
CHUNK_ROWS = 2**16
SAVED_AS = ".csv", ".parquet", ".json"
SAMPLE_FOR_EACH_ROW = 100


def _falls_back(
    method: Callable[Concatenate["Table", Arguments], Result],
) -> Callable[Concatenate["Table", Arguments], Result]:
    """If the GPU is too full for a method, run it on the same table on the host."""

    @functools.wraps(method)
    def either(
        table: "Table", /, *arguments: Arguments.args, **options: Arguments.kwargs
    ) -> Result:
        return method(table._moved if gpu_is_full() else table, *arguments, **options)

    return falls_back(either)


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Named columns of one length. Each is computed when asked for, for the chosen rows alone.

    `table["ls"]` is an array, and `table[mask]`, `table[indices]` and `table[2:5]` are tables.
    Numbers come back where the data came from. Text is always a NumPy array of objects.
    """

    _columns: Mapping[str, Column]
    _length: int
    _place: Place
    _home: Place
    notes: tuple[str, ...] = ()
    _unprinted: tuple[str, ...] = ()  # columns that a terminal has no room for
    _rows: RowNumbers = None
    _again: Callable[[], "Table"] | None = None  # makes it afresh from its summary
    _given: dict[str, Array] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        columns: Mapping[str, np.ndarray],
        home: Place,
        notes: Sequence[str] = (),
        unprinted: tuple[str, ...] = (),
    ) -> "Table":
        """Return a table of host arrays, whose numbers come back at `home`."""

        length = len(next(iter(columns.values())))
        return cls(
            {name: stored(v) for name, v in columns.items()},
            length,
            HOST,
            home,
            tuple(notes),
            unprinted,
        )

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._columns)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    @_falls_back
    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return self._take(self._positions(key))
        if key not in self._given:
            self._given[key] = self._at(self._home, key)
        return self._given[key]

    def on_host(self, name: str) -> np.ndarray:
        """Return a column as a NumPy array, wherever the data came from.

        Examples:
            >>> gx.evidence(gx.Context({"a": [0, 0, 1]}, [1, 0, 1])).on_host("support")
            array([2, 1])
        """
        return np.asarray(self._at(HOST, name))

    @_falls_back
    def head(self, rows: int = 5) -> "Table":
        """Return the first rows."""
        return self._take(self._positions(slice(rows)))

    @_falls_back
    def sort(self, by: str | Sequence[str], descending: bool = False) -> "Table":
        """Return the table sorted by columns. Ties keep their order, and NaN comes last."""
        table = self
        for name in reversed(as_names(by)):
            keys = table._compute(name)
            if isinstance(keys, pa.Array) or _holds_objects(keys):
                keys = _ranks(keys)
            order = namespace(keys).argsort(-keys if descending else keys, stable=True)
            table = table._take(self._place.put(order))
        return table

    @_falls_back
    def largest(self, by: str, rows: int) -> "Table":
        """Return `sort(by, descending=True).head(rows)` for a column of numbers, but sooner."""
        table, step = self, len(self) // (SAMPLE_FOR_EACH_ROW * max(rows, 1))
        if step > 1:  # the cut that a sample gives can only be too low
            floor = self[::step].sort(by, descending=True)[max(rows - 1, 0) :].head(1)._compute(by)
            table = self[~(self._compute(by) < floor)]
        return table.sort(by, descending=True).head(rows)

    @_falls_back
    def to_arrow(self) -> pa.Table:
        """Return a `pyarrow.Table`. A column that mixes types becomes text."""
        return pa.table({name: _to_arrow(self._compute(name)) for name in self._columns})

    def to_pandas(self) -> Any:
        return self.to_arrow().to_pandas()

    def to_polars(self) -> Any:
        import polars

        return polars.from_arrow(self.to_arrow())

    def records(self) -> list[dict[str, Any]]:
        """Return a dictionary of plain Python values for each row."""
        columns = [self.on_host(name).tolist() for name in self.columns]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*columns, strict=True)]

    def chunks(self) -> Iterator["Table"]:
        """Yield the rows some thousands at a time; at least once, even if there are none."""
        return (self[start : start + CHUNK_ROWS] for start in range(0, len(self) or 1, CHUNK_ROWS))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.csv`, `.parquet` or `.json` file, whole or not at all."""
        suffix = suffix_among(Path(path), SAVED_AS)
        with replacing(Path(path)) as file:
            if suffix == ".json":
                write_json((record for chunk in self.chunks() for record in chunk.records()), file)
            else:
                write = write_csv if suffix == ".csv" else write_parquet
                write(map(Table.to_arrow, self.chunks()), file)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the values, since the functions that compute them cannot be."""
        values = {name: self._compute(name) for name in self._columns}
        columns = {name: stored(column) for name, column in values.items()}
        return Table, (columns, len(self), self._place, self._home, self.notes, self._unprinted)

    def __repr__(self) -> str:
        shown = {name: f for name, f in self._columns.items() if name not in self._unprinted}
        rows, footer = replace(self, _columns=shown)._preview()
        if others := [name for name in self._columns if name not in shown]:
            footer.insert(0, f"More columns: {', '.join(others)}.")
        width = max(shutil.get_terminal_size().columns, 20 * len(shown))
        return "\n".join([grid(list(shown), rows, width), *map(printable, footer)])

    def _repr_html_(self) -> str:
        def line(tag: str, values: Sequence[object]) -> str:
            return "".join(f"<{tag}>{html.escape(cell(value))}</{tag}>" for value in values)

        rows, footer = self._preview()
        body = "".join(f"<tr>{line('td', row)}</tr>" for row in rows)
        head = f"<thead><tr>{line('th', self.columns)}</tr></thead>"
        # The classes keep a notebook's MathJax from reading $…$ in a value as a formula.
        table = f"<table>{head}<tbody>{body}</tbody></table>{line('p', footer)}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'

    def _preview(self) -> tuple[list[tuple[Any, ...]], list[str]]:
        shown = self.head(PRINTED_ROWS).to_arrow()
        size = plural(len(self), "row")
        if len(self) > PRINTED_ROWS:
            size = f"first {PRINTED_ROWS} of {size}"
        return list(zip(*shown.to_pydict().values(), strict=True)), [f"({size})", *self.notes]

    @_falls_back
    def _at(self, place: Place, name: str) -> Array:
        values = self._compute(name)
        if isinstance(values, pa.Array):
            return values.to_numpy(zero_copy_only=False, writable=True)
        return values if _holds_objects(values) else place.put(values)

    def _compute(self, name: str) -> Any:
        if name not in self._columns:
            name = self.columns[find_names(name, self.columns, "column")[0]]
        return self._columns[name](self._rows)

    @functools.cached_property
    def _moved(self) -> "Table":
        """Made while the GPU is full, and so on the host."""
        if self._again is None or self._place == HOST:
            return self
        rows = None if self._rows is None else to_host(self._rows)
        return replace(self._again(), _length=len(self), _rows=rows)

    def _positions(self, key: Any) -> Array:
        xp = self._place.xp
        if isinstance(key, slice):
            span = range(len(self))[key]
            return self._place.put(np.arange(span.start, span.stop, span.step))
        key = self._place.put(key if is_array(key) else np.asarray(key))
        if key.ndim != 1 or (key.shape[0] and not xp.isdtype(key.dtype, ("bool", "integral"))):
            raise InputError("index a table by a column name, a slice, a mask or row numbers")
        if key.dtype == xp.bool:
            if key.shape[0] != len(self):
                raise InputError(f"the mask has {key.shape[0]:,} entries for {len(self):,} rows")
            return xp.nonzero(key)[0]
        key = xp.astype(key, xp.int64)
        if xp.any((key < -len(self)) | (key >= len(self))):
            raise IndexError(f"a row number is outside a table of {plural(len(self), 'row')}")
        return xp.where(key < 0, key + len(self), key)

    def _take(self, positions: Array) -> "Table":
        rows = positions if self._rows is None else self._place.xp.take(self._rows, positions)
        return replace(self, _length=rows.shape[0], _rows=rows)


def remade_by(table: Table, again: Callable[[], Table]) -> Table:
    """Return a table that knows how to make itself again, should its GPU run out of memory."""
    return replace(table, _again=again)


def stored(values: Any) -> Column:
    """Return a column whose values are already there."""
    return functools.partial(_stored, values)


def _stored(values: Any, rows: RowNumbers) -> Any:
    if isinstance(values, pa.Array | np.ndarray):
        return values.take(np.arange(len(values)) if rows is None else to_host(rows))
    xp = namespace(values)
    return xp.asarray(values, copy=True) if rows is None else xp.take(values, rows)


def objects(values: Sequence[object]) -> np.ndarray:
    """Return a 1-D array of objects, even if they are tuples."""
    return np.fromiter(values, object, len(values))


def _holds_objects(values: Array) -> bool:
    return isinstance(values, np.ndarray) and values.dtype == object


def _to_arrow(values: Any) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    if _holds_objects(values):
        return pa.array([None if value is None else label(value) for value in values], pa.string())
    return pa.array(to_host(values))


def _ranks(values: Any) -> np.ndarray:
    """Return numbers that sort as the values do: numbers before other kinds, and NaN for None."""

    def key(value: Any) -> tuple[str, Any]:
        if isinstance(value, numbers.Number):
            return "", value
        return type(value).__name__, label(value) if isinstance(value, tuple) else value

    items = values.to_pylist() if isinstance(values, pa.Array) else values
    rank = {value: at for at, value in enumerate(sorted(set(items) - {None}, key=key))}
    return np.array([rank.get(value, np.nan) for value in items], np.float64)
