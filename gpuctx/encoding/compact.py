"""Sparse and bit-packed matrices, which are spread out only a block at a time."""

import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpuctx.encoding.columns import ArrayColumns, Coded, Numbers
from gpuctx.errors import InputError
from gpuctx.kernels import WORD_BITS, Fields, Kernels
from gpuctx.names import as_names, unique_names
from gpuctx.runtime.backend import HOST, Array, Place, is_array, namespace


@dataclass(frozen=True)
class SparseColumns(ArrayColumns):
    """Some columns of a SciPy matrix in compressed rows."""

    cell_type: Any = None  # of a block

    @classmethod
    def of(cls, names: tuple[str, ...], matrix: Any, columns: np.ndarray) -> "SparseColumns":
        if (
            not isinstance((matrix := matrix.tocsr()).data, np.ndarray)
            or matrix.dtype.kind not in "biuf"
        ):
            raise InputError("a sparse matrix must be SciPy's, and hold bools or real numbers")
        with np.errstate(invalid="ignore"):
            small = (
                matrix.has_canonical_format and (matrix.data == matrix.data.astype(np.uint8)).all()
            )
        narrow = np.uint8 if small and matrix.dtype != bool else matrix.dtype
        return cls(names, matrix, columns, cell_type=np.dtype(narrow))

    @property
    def place(self) -> Place:
        return HOST

    @property
    def cell_bytes(self) -> int:
        return int(self.cell_type.itemsize)

    @property
    def bits(self) -> int:
        return 16 * len(self.names) * self.cell_bytes

    def rows(self, start: int, stop: int, place: Place) -> ArrayColumns:
        narrowed = self._narrowed(start, stop)
        part, columns = narrowed.matrix, narrowed.columns
        if 2 * len(columns) < part.shape[1]:
            part, columns = part[:, columns], np.arange(len(columns))
        dense = part.astype(self.cell_type, copy=False).toarray()
        return ArrayColumns(self.names, place.put(dense), columns, self.nominal)

    def taken(self, rows: np.ndarray, place: Place) -> ArrayColumns:
        return replace(self, matrix=self.matrix[rows]).rows(0, len(rows), place)


@dataclass(frozen=True)
class PackedColumns(ArrayColumns):
    """Some bits of each row of bytes, counting from the highest bit of the first."""

    @classmethod
    def of(cls, bits: Any, attributes: int | Sequence[str]) -> "PackedColumns":
        if not (is_array(bits) and bits.ndim == 2 and bits.dtype == namespace(bits).uint8):
            raise InputError(
                "the bits must be a 2-D array of uint8, as np.packbits(matrix, axis=1) gives"
            )
        counted = isinstance(attributes, numbers.Integral)
        width = int(attributes) if counted else len(as_names(attributes))  # type: ignore[arg-type]
        if width < 1 or -(-width // 8) != bits.shape[1]:
            raise InputError(f"{width:,} attributes do not make rows of {bits.shape[1]:,} bytes")
        names = unique_names([""] * width if counted else as_names(attributes))
        return cls(tuple(names), bits, np.arange(width))

    @property
    def is_bool(self) -> bool:
        return True

    @property
    def bits(self) -> int:
        return 4 * len(self.names)

    def rows(self, start: int, stop: int, place: Place) -> "PackedColumns":
        part = self._narrowed(start, stop)
        return replace(part, matrix=place.put(part.matrix))

    def _narrowed(self, start: int, stop: int) -> Self:
        left, right = int(self.columns.min()) // 8, int(self.columns.max()) // 8 + 1
        matrix = self.matrix[start:stop, left:right]
        return replace(self, matrix=matrix, columns=self.columns - 8 * left)

    def missing(self) -> None:
        return None

    def encode(self) -> list[Coded]:
        return self._unpacked().encode()

    def numbers(self) -> Iterator[Numbers]:
        return self._unpacked().numbers()

    def words(self, kernels: Kernels, place: Place) -> Array:
        """Return words that are equal where the rows are, with the bits in no order of use."""
        length, width = self.matrix.shape
        wanted = np.isin(np.arange(-(-width // 8) * WORD_BITS), self.columns)
        mask = np.packbits(wanted).view(np.uint64)
        if (
            not width % 8
            and hasattr(self.matrix, "flags")
            and self.matrix.flags.c_contiguous
            and _is_aligned(self.matrix)
        ):
            words = place.put(self.matrix.view(np.uint64))
        else:
            every = np.arange(width)
            fields = Fields(self.matrix, every, 0 * every, 8 * every, 0 * every + 8)
            words = kernels.pack([fields], (length, len(mask)), place)
        return words if wanted.all() else words & place.put(mask)

    def _unpacked(self) -> ArrayColumns:
        place, (length, width) = self.place, self.matrix.shape
        if place == HOST:
            flags = np.unpackbits(self.matrix, axis=1).view(bool)
        else:
            places = place.put(np.uint8(128) >> np.arange(8, dtype=np.uint8))
            flags = place.xp.reshape((self.matrix[:, :, None] & places) != 0, (length, 8 * width))
        return ArrayColumns(self.names, flags, self.columns, self.nominal)


def _is_aligned(matrix: Array) -> bool:
    return not (matrix.ctypes.data if isinstance(matrix, np.ndarray) else matrix.data.ptr) % 8
