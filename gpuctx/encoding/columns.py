"""Columns as the user stored them, and how a block of their rows becomes codes or numbers."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
import pyarrow as pa

from gpuctx.encoding.buffers import filled, presence, stored, with_nan
from gpuctx.encoding.dictionaries import dictionary_encoded, without_views
from gpuctx.encoding.levels import (
    LONGEST_RUN,
    Levels,
    as_numbers,
    levels_of_entries,
    raw_levels,
    run_of_levels,
    truth_levels,
    unless_identity,
)
from gpuctx.kernels import Bins, Fields, Range, choose
from gpuctx.kernels.interface import FRACTIONAL, GAPPED
from gpuctx.kernels.portable import codes_of
from gpuctx.runtime.backend import HOST, Array, Place, namespace, numpy_type, place_of, plain_bools

MOST_VIEWS = 8
SPARSE_SELECTION = 16  # under one column in this many are copied out of their matrix

Numbers: TypeAlias = tuple[Sequence[str], Array, np.ndarray | None]
"""Names, a matrix, and which of its columns they are if not all."""


@dataclass(frozen=True)
class Coded:
    """Columns of a matrix whose cells give codes of levels, in the way that `Fields` defines."""

    matrix: Array
    columns: np.ndarray
    bases: np.ndarray
    levels: Sequence[Levels]
    positions: np.ndarray  # among the names of the columns that were encoded
    bins: Bins | None = None

    @classmethod
    def single(cls, codes: Array, levels: Levels, position: int = 0) -> "Coded":
        xp, zero = namespace(codes), np.zeros(1, np.int64)
        narrow = xp.astype(codes, getattr(xp, levels.code_type), copy=False)
        return cls(narrow[:, None], zero, zero, [levels], zero + position)

    @property
    def is_raw(self) -> bool:
        return self.levels[0].raw is not None

    def select(self, indices: np.ndarray) -> "Coded":
        columns, bases, positions = (a[indices] for a in (self.columns, self.bases, self.positions))
        bins = self.bins and Bins(*(table[indices] for table in vars(self.bins).values()))
        return Coded(
            self.matrix, columns, bases, [self.levels[i] for i in indices], positions, bins
        )

    def fields(self, offsets: np.ndarray, widths: np.ndarray) -> Fields:
        return Fields(
            self.matrix, self.columns, self.bases, offsets, widths, self.bins, self.is_raw
        )

    def codes(self, index: int = 0) -> Array:
        """Return one column's codes, in the type that suits its levels."""
        place, levels = place_of(self.matrix), self.levels[index]
        xp, base = place.xp, int(self.bases[index])
        cells = self.matrix[:, int(self.columns[index])]
        if self.bins is not None:
            rows, one = cells.shape[0], np.array([index])
            fields = self.select(one).fields(0 * one, 0 * one + levels.bits)
            cells = choose(place, rows, 1).pack([fields], (rows, 1), place)[:, 0]
        elif cells.dtype == xp.bool:
            cells = plain_bools(cells)
        elif base or (levels.values.null_count and xp.isdtype(cells.dtype, "real floating")):
            cells = codes_of(cells, base)
        return xp.astype(cells, getattr(xp, levels.code_type), copy=False)

    def labels(self) -> Array:
        """Return the first column's codes as `tally` takes them, with no pass if that can be."""
        xp, cells = namespace(self.matrix), self.matrix[:, int(self.columns[0])]
        are_codes = self.bins is None and not self.bases[0]
        return (
            cells if are_codes and xp.isdtype(cells.dtype, ("bool", "integral")) else self.codes()
        )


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
    def cell_bytes(self) -> int:
        return numpy_type(self.matrix).itemsize

    @property
    def bits(self) -> int:
        """About how much memory a row takes while a block is encoded."""
        return len(self.names) * (1 if self.is_bool else 8)

    def select(self, positions: np.ndarray) -> "ArrayColumns":
        names = tuple(self.names[position] for position in positions.tolist())
        return replace(self, names=names, columns=self.columns[positions])

    def rows(self, start: int, stop: int, place: Place) -> "ArrayColumns":
        part = self._narrowed(start, stop)
        matrix, columns = part.matrix, part.columns
        if len(columns) * SPARSE_SELECTION < matrix.shape[1]:
            xp = namespace(matrix)
            matrix = xp.stack([matrix[:, column] for column in columns.tolist()]).T
            columns = np.arange(len(columns))
        matrix = place.put(matrix)
        if place == HOST or place.is_cuda:  # compiled kernels know only these types
            wanted = matrix.dtype.newbyteorder("=")
            matrix = matrix.astype(np.float32 if wanted == np.float16 else wanted, copy=False)
        return replace(self, matrix=matrix, columns=columns)

    def taken(self, rows: np.ndarray, place: Place) -> "ArrayColumns":
        """Do as `rows` does, for rows given by number."""
        part = self._narrowed(0, self.length)
        if isinstance(part.matrix, np.ndarray):  # `take` would first copy it, unless in C order
            matrix = part.matrix[rows]
        else:
            matrix = self.place.xp.take(part.matrix, self.place.put(rows), axis=0)
        return replace(part, matrix=matrix).rows(0, len(rows), place)

    def _narrowed(self, start: int, stop: int) -> Self:
        """Return a view of some rows, from the first of the columns to the last."""
        left, right = int(self.columns.min()), int(self.columns.max()) + 1
        return replace(
            self, matrix=self.matrix[start:stop, left:right], columns=self.columns - left
        )

    def missing(self) -> Array | None:
        """Return where the first column has no value, or None if it always has one."""
        xp = self.place.xp
        if not xp.isdtype(self.matrix.dtype, "real floating"):
            return None
        return xp.isnan(self.matrix[:, int(self.columns[0])])

    def encode(self) -> list[Coded]:
        """Encode bools. Numbers need their range."""
        everywhere, levels = np.arange(len(self.names)), truth_levels(self.nominal)
        return [
            Coded(self.matrix, self.columns, 0 * everywhere, [levels] * len(self.names), everywhere)
        ]

    def encode_within(self, found: Range) -> list[Coded]:
        """Code whole numbers that lie close together by subtraction, and leave the others raw."""
        low, high, kinds = (extreme[self.columns] for extreme in found)
        dtype, coded = low.dtype, []
        low, high = low.astype(np.float64), high.astype(np.float64)
        exact = 2**24 if dtype == np.float32 else 2**53
        in_run = (kinds != FRACTIONAL) & (-exact < low) & (high < exact)
        in_run &= (low <= high) & (high < low + LONGEST_RUN)
        if len(others := np.flatnonzero(~in_run)):
            levels = [raw_levels(dtype, self.nominal)] * len(others)
            coded.append(Coded(self.matrix, self.columns[others], 0 * others, levels, others))
        if in_run.any():
            low, high = low[in_run].astype(np.int64), high[in_run].astype(np.int64)
            binary = (low >= 0) & (high <= 1)  # the same levels, whichever this block holds
            low[binary], high[binary] = 0, 1
            gapped, columns = kinds[in_run] == GAPPED, self.columns[in_run]
            runs = zip(low.tolist(), high.tolist(), gapped.tolist(), strict=True)
            levels = [run_of_levels(*run, dtype, self.nominal) for run in runs]
            coded.append(Coded(self.matrix, columns, low - gapped, levels, np.flatnonzero(in_run)))
        return coded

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

    def taken(self, rows: np.ndarray, place: Place) -> "ArrayColumns | ArrowColumn":
        first = int(rows[0])
        values = without_views(self.values[first : int(rows[-1]) + 1]).take(rows - first)
        if pa.types.is_dictionary(values.type) and not self.ordered:  # lest it keep every level
            values = values.cast(values.type.value_type)
        return replace(self, values=values, coded=None).rows(0, len(rows), place)

    def missing(self) -> Array | None:
        if self.coded is None:
            return self.place.put(~presence(self.values))
        gaps = np.flatnonzero(self.coded.levels[0].values.is_null().to_numpy(zero_copy_only=False))
        return self.coded.codes() == int(gaps[0]) if len(gaps) else None

    def encode(self) -> list[Coded]:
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
class CutColumns:
    """Columns of numbers, seen as the intervals that they fall in."""

    uncut: ArrayColumns | ArrowColumn
    levels: tuple[Levels, ...]
    nominal: bool = True
    is_bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return self.uncut.names

    @property
    def length(self) -> int:
        return self.uncut.length

    @property
    def place(self) -> Place:
        return self.uncut.place

    @property
    def bits(self) -> int:
        return self.uncut.bits + sum(levels.bits for levels in self.levels)

    def select(self, positions: np.ndarray) -> "CutColumns":
        levels = tuple(self.levels[position] for position in positions.tolist())
        return replace(self, uncut=self.uncut.select(positions), levels=levels)

    def rows(self, start: int, stop: int, place: Place) -> "CutColumns":
        return replace(self, uncut=self.uncut.rows(start, stop, place))

    def taken(self, rows: np.ndarray, place: Place) -> "CutColumns":
        return replace(self, uncut=self.uncut.taken(rows, place))

    def missing(self) -> Array | None:
        return self.uncut.missing()

    def encode(self) -> list[Coded]:
        coded, start = [], 0
        for names, matrix, columns in self.numbers():
            xp, own = namespace(matrix), np.arange(len(names))
            if matrix.dtype == xp.bool:
                matrix = xp.astype(plain_bools(matrix), xp.uint8)
            levels = self.levels[start : start + len(own)]
            columns = own if columns is None else columns
            bins = Bins.of([one.edges for one in levels], numpy_type(matrix))
            coded.append(Coded(matrix, columns, -bins.lowest, levels, start + own, bins))
            start += len(own)
        return coded

    def numbers(self) -> Iterator[Numbers]:
        return self.uncut.numbers()


Columns: TypeAlias = ArrayColumns | ArrowColumn | CutColumns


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


def runs_of(group: Columns, names: Collection[str]) -> list[Columns]:
    """Split some columns into runs, each all among the names or all not."""
    if not names or len(group.names) == 1:
        return [group]
    changes = np.flatnonzero(np.diff([name in names for name in group.names])) + 1
    return [group.select(run) for run in np.split(np.arange(len(group.names)), changes)]
