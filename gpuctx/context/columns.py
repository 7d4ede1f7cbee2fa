"""Columns as the user stored them, and how a block of their rows becomes codes or numbers."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from gpuctx.backend import HOST, Array, Place, namespace, place_of, plain_bools, to_host
from gpuctx.context.buffers import filled, presence, stored, with_nan
from gpuctx.context.encoding import dictionary_encoded, without_views
from gpuctx.context.levels import (
    LONGEST_RUN,
    Levels,
    as_numbers,
    levels_of_entries,
    run_of_levels,
    truth_levels,
    unless_identity,
)
from gpuctx.kernels import Kernels
from gpuctx.kernels.interface import FRACTIONAL, GAPPED
from gpuctx.kernels.portable import codes_of

MOST_VIEWS = 8
SPARSE_SELECTION = 16  # under one column in this many are copied out of their matrix

Numbers: TypeAlias = tuple[Sequence[str], Array, np.ndarray | None]
"""Names, a matrix, and which of its columns they are if not all."""


@dataclass(frozen=True)
class Coded:
    """Columns of a matrix whose cells, less their column's base, are codes of levels. NaN is 0."""

    matrix: Array
    columns: np.ndarray
    bases: np.ndarray
    levels: Sequence[Levels]
    positions: np.ndarray  # among the names of the columns that were encoded

    @classmethod
    def single(cls, codes: Array, levels: Levels, position: int = 0) -> "Coded":
        xp, zero = namespace(codes), np.zeros(1, np.int64)
        narrow = xp.astype(codes, getattr(xp, levels.code_type), copy=False)
        return cls(narrow[:, None], zero, zero, [levels], zero + position)

    def codes(self, index: int = 0) -> Array:
        """Return one column's codes, in the type that suits its levels."""
        xp = namespace(self.matrix)
        cells, base = self.matrix[:, int(self.columns[index])], int(self.bases[index])
        if cells.dtype == xp.bool:
            cells = plain_bools(cells)
        elif base or (
            self.levels[index].values.null_count and xp.isdtype(cells.dtype, "real floating")
        ):
            cells = codes_of(cells, base)
        return xp.astype(cells, getattr(xp, self.levels[index].code_type), copy=False)


@dataclass(frozen=True)
class ArrayColumns:
    """Some columns of a matrix of bools or numbers, on any device."""

    names: tuple[str, ...]
    matrix: Array
    columns: np.ndarray
    nominal: bool = False

    @property
    def length(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def place(self) -> Place:
        return place_of(self.matrix)

    @property
    def is_bool(self) -> bool:
        return bool(self.matrix.dtype == self.place.xp.bool)

    @property
    def bits(self) -> int:
        """About how much memory a row takes while a block is encoded."""
        return len(self.names) * (1 if self.is_bool else 8)

    def select(self, positions: np.ndarray) -> "ArrayColumns":
        names = tuple(self.names[position] for position in positions.tolist())
        return replace(self, names=names, columns=self.columns[positions])

    def rows(self, start: int, stop: int, place: Place) -> "ArrayColumns":
        left, right = int(self.columns.min()), int(self.columns.max()) + 1
        matrix, columns = self.matrix[start:stop, left:right], self.columns - left
        if len(columns) * SPARSE_SELECTION < right - left:
            xp = namespace(matrix)
            matrix = xp.stack([matrix[:, column] for column in columns.tolist()]).T
            columns = np.arange(len(columns))
        matrix = place.put(matrix)
        if place == HOST or place.is_cuda:  # compiled kernels know only these types
            wanted = matrix.dtype.newbyteorder("=")
            matrix = matrix.astype(np.float32 if wanted == np.float16 else wanted, copy=False)
        return replace(self, matrix=matrix, columns=columns)

    def taken(self, rows: np.ndarray) -> "ArrayColumns":
        """Return some of a block's rows."""
        return replace(self, matrix=self.place.xp.take(self.matrix, self.place.put(rows), axis=0))

    def missing(self) -> Array | None:
        """Return where the first column has no value, or None if it always has one."""
        xp = self.place.xp
        if not xp.isdtype(self.matrix.dtype, "real floating"):
            return None
        return xp.isnan(self.matrix[:, int(self.columns[0])])

    def encode(self, kernels: Kernels) -> list[Coded]:
        everywhere = np.arange(len(self.names))
        if self.is_bool:
            levels = [truth_levels(self.nominal)] * len(self.names)
            return [Coded(self.matrix, self.columns, 0 * everywhere, levels, everywhere)]

        low, high, kinds = (to_host(found)[self.columns] for found in kernels.ranges(self.matrix))
        dtype = low.dtype
        low, high = low.astype(np.float64), high.astype(np.float64)
        exact = 2**24 if dtype == np.float32 else 2**53
        in_run = (kinds != FRACTIONAL) & (-exact < low) & (high < exact)
        in_run &= (low <= high) & (high < low + LONGEST_RUN)
        coded = [self._factorized(position, kernels) for position in everywhere[~in_run].tolist()]
        if in_run.any():
            low, high = low[in_run].astype(np.int64), high[in_run].astype(np.int64)
            binary = (low >= 0) & (high <= 1)  # the same levels, whichever this block holds
            low[binary], high[binary] = 0, 1
            gapped, columns = kinds[in_run] == GAPPED, self.columns[in_run]
            runs = zip(low.tolist(), high.tolist(), gapped.tolist(), strict=True)
            levels = [run_of_levels(*run, dtype, self.nominal) for run in runs]
            coded.append(Coded(self.matrix, columns, low - gapped, levels, everywhere[in_run]))
        return coded

    def _factorized(self, position: int, kernels: Kernels) -> Coded:
        codes, values = kernels.factorize(self.matrix[:, int(self.columns[position])])
        numbers = to_host(values)
        with np.errstate(invalid="ignore"):
            levels = Levels(pa.array(numbers + 0, mask=numbers != numbers), self.nominal)
        return Coded.single(codes, levels, position)

    def numbers(self) -> Iterator[Numbers]:
        """Yield the columns as views of neighbours or, if that takes too many, all together."""
        edges = [0, *(np.flatnonzero(np.diff(self.columns) != 1) + 1).tolist(), len(self.names)]
        if len(edges) > MOST_VIEWS + 1:
            yield self.names, self.matrix, self.columns
            return
        for start, stop in itertools.pairwise(edges):
            left = int(self.columns[start])
            yield self.names[start:stop], self.matrix[:, left : left + stop - start], None


@dataclass(frozen=True)
class ArrowColumn:
    """One column that a plain array cannot hold: text, categories, dates, or numbers with nulls."""

    names: tuple[str, ...]
    values: pa.ChunkedArray
    nominal: bool
    ordered: bool = False
    exact: bool = False  # its text needs no tidying
    place: Place = HOST  # where its codes and numbers are sent
    coded: Coded | None = None
    is_bool = False

    @property
    def bits(self) -> int:
        return 16 if pa.types.is_dictionary(self.values.type) else 64

    @property
    def length(self) -> int:
        return len(self.values)

    def select(self, positions: np.ndarray) -> "ArrowColumn":
        return self

    def rows(self, start: int, stop: int, place: Place) -> "ArrayColumns | ArrowColumn":
        values, kind = self.values[start:stop], self.values.type
        whole = pa.types.is_integer(kind) or kind == pa.bool_()
        if pa.types.is_floating(kind) or (whole and not values.null_count):
            matrix = (with_nan if values.null_count else stored)(values)[:, None]
            plain = ArrayColumns(self.names, matrix, np.zeros(1, np.int64), self.nominal)
            return plain.rows(0, len(matrix), place)
        block = replace(self, values=values, place=place)
        # Text shows where it is missing only once it is encoded, so that is done now, and kept.
        return replace(block, coded=block._encode()) if self.nominal else block

    def taken(self, rows: np.ndarray) -> "ArrayColumns | ArrowColumn":
        values = without_views(self.values).take(rows)
        if pa.types.is_dictionary(values.type) and not self.ordered:  # lest it keep every level
            values = values.cast(values.type.value_type)
        return replace(self, values=values, coded=None).rows(0, len(rows), self.place)

    def missing(self) -> Array | None:
        if self.coded is None:
            return self.place.put(~presence(self.values))
        gaps = np.flatnonzero(self.coded.levels[0].values.is_null().to_numpy(zero_copy_only=False))
        return self.coded.codes() == int(gaps[0]) if len(gaps) else None

    def encode(self, kernels: Kernels) -> list[Coded]:
        return [self.coded or self._encode()]

    def _encode(self) -> Coded:
        values = self.values
        if not pa.types.is_dictionary(values.type):
            values = dictionary_encoded(values)
        chunks = [chunk for chunk in values.chunks if len(chunk)]
        dictionaries: list[pa.Array] = []
        starts, entries = [], 0
        for chunk in chunks:
            if not dictionaries or not chunk.dictionary.equals(dictionaries[-1]):
                dictionaries.append(chunk.dictionary)
                entries += len(chunk.dictionary)
            starts.append(entries - len(chunk.dictionary))
        dictionaries.append(pa.nulls(min(values.null_count, 1), values.type.value_type))
        code_of_entry, levels = levels_of_entries(
            pa.concat_arrays(dictionaries), self.exact, self.nominal, self.ordered
        )
        code_of_entry = code_of_entry.astype(levels.code_type)

        pieces = []
        for chunk, start in zip(chunks, starts, strict=True):
            indices, recode = chunk.indices, code_of_entry[start : start + len(chunk.dictionary)]
            if indices.null_count:
                kind = np.uint8 if len(recode) < 256 else np.int32
                indices = pa.array(filled(pa.chunked_array([indices]), len(recode), kind))
                recode = np.append(recode, code_of_entry[-1])
            if unless_identity(recode) is not None:
                indices = pa.array(recode).take(indices)
            pieces.append(indices.to_numpy())
        zero = np.zeros(1, np.int64)
        if len(pieces) == 1 and self.place == HOST:  # a categorical's own codes will do
            return Coded(pieces[0][:, None], zero, zero, [levels], zero)
        codes = np.concatenate(pieces, dtype=levels.code_type, casting="unsafe")
        return Coded.single(self.place.put(codes), levels)

    def numbers(self) -> Iterator[Numbers]:
        yield self.names, self.place.put(as_numbers(self.values)[:, None]), None


@dataclass(frozen=True)
class CutColumn:
    """One column of numbers, seen as the intervals that they fall in."""

    source: ArrayColumns | ArrowColumn
    levels: Levels
    nominal: bool = True
    bits = 64
    is_bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return self.source.names

    @property
    def length(self) -> int:
        return self.source.length

    @property
    def place(self) -> Place:
        return self.source.place

    def select(self, positions: np.ndarray) -> "CutColumn":
        return self

    def rows(self, start: int, stop: int, place: Place) -> "CutColumn":
        return replace(self, source=self.source.rows(start, stop, place))

    def taken(self, rows: np.ndarray) -> "CutColumn":
        return replace(self, source=self.source.taken(rows))

    def missing(self) -> Array | None:
        return self.source.missing()

    def encode(self, kernels: Kernels) -> list[Coded]:
        _, matrix, _ = next(self.numbers())
        return [Coded.single(interval_codes(matrix[:, 0], self.levels.cuts or ()), self.levels)]

    def numbers(self) -> Iterator[Numbers]:
        return self.source.numbers()


def interval_codes(numbers: Array, cuts: Sequence[float]) -> Array:
    """Return the interval that each number falls in. A missing one comes after the last."""
    place = place_of(numbers)
    xp = place.xp
    if numbers.dtype == xp.float32:  # a cut at 0.1 holds the float32 that is written 0.1
        cuts = [max(cut, _float32_written(cut)) for cut in cuts]
    numbers = xp.astype(numbers, xp.float64)
    codes = xp.searchsorted(place.put(np.array([*cuts, np.inf])), numbers)
    return xp.where(xp.isnan(numbers), len(cuts) + 1, codes)


def _float32_written(number: float) -> float:
    nearest = np.float32(number)
    return float(nearest) if float(str(nearest)) == number else number


Columns: TypeAlias = ArrayColumns | ArrowColumn | CutColumn


def names_of(groups: Sequence[Columns]) -> tuple[str, ...]:
    return tuple(name for group in groups for name in group.names)


def select_columns(groups: Sequence[Columns], indices: Sequence[int]) -> tuple[Columns, ...]:
    """Return columns by their positions in the whole table, keeping neighbours together."""
    starts = np.cumsum([0, *(len(group.names) for group in groups)])
    wanted = np.asarray(indices, np.int64)
    owners = np.searchsorted(starts, wanted, side="right") - 1
    edges = np.flatnonzero(np.diff(owners, prepend=-1, append=-1)).tolist()
    return tuple(
        groups[owners[start]].select(wanted[start:stop] - starts[owners[start]])
        for start, stop in itertools.pairwise(edges)
    )
