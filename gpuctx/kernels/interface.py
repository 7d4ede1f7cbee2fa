"""What a set of kernels provides. `portable` defines each function."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from gpuctx.kernels.bins import Bins
from gpuctx.runtime.backend import Array, Place, namespace, place_of

WORD_BITS = 64
MAX_GROUPED_ROWS = 2**31 - 2  # labels are int32
WHOLE, GAPPED, FRACTIONAL = range(3)  # a cell is a whole number, NaN, or neither

Tile: TypeAlias = tuple[Sequence[Array], Array | None]
"""Matrices that stand side by side, and their rows' weights."""

Range: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Each column's least and greatest number, and the worst kind of cell that it has."""

Groups: TypeAlias = tuple[Array, Any, Array]
"""The distinct packed rows; the rows' labels, as `tally` takes them; and each label's first row."""

Mixed: TypeAlias = tuple[Array, Array, Array]
"""The numbers of some rows, a label for each, and where each label first comes among them."""


@dataclass(frozen=True)
class Fields:
    """Columns of one matrix to pack. A cell's code is its value less its base, or 0 for NaN.

    With bins, the number of edges below a cell takes the place of its value, and they give the
    code for NaN. The code of a raw cell is its own bits, with -0.0 as 0 and every bit set for NaN.
    """

    matrix: Array
    columns: np.ndarray
    bases: np.ndarray
    offsets: np.ndarray  # in bits from the start of the packed row, ascending
    widths: np.ndarray  # in bits; no field crosses a word
    bins: Bins | None = None
    raw: bool = False

    @classmethod
    def of_bits(cls, values: Array) -> "Fields":
        """Return one raw column, at the start of a word."""
        zero = np.zeros(1, np.int64)
        return cls(values[:, None], zero, zero, zero, zero + 8 * values.itemsize, raw=True)

    @property
    def by_subtraction(self) -> bool:
        return self.bins is None and not self.raw

    @property
    def are_flags(self) -> bool:
        """Whether each cell is a byte, and its code one bit that says if it is non-zero."""
        is_narrow = self.matrix.itemsize == 1 and self.widths.max() == 1
        return bool(is_narrow and self.by_subtraction and not self.bases.any())

    def plan(self, column_step: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the tables that a compiled kernel packs by.

        For each field: its place in a flattened row, base, greatest code and shift.
        For each word: its index, first field and the end of its fields.
        """
        word_of, shifts = np.divmod(self.offsets, WORD_BITS)
        fields = [self.columns * column_step, self.bases, (1 << self.widths) - 1, shifts]
        starts = np.flatnonzero(np.diff(word_of, prepend=-1))
        spans = [word_of[starts], starts, np.append(starts[1:], len(word_of))]
        return np.column_stack(fields), np.column_stack(spans)


@dataclass(frozen=True)
class Moves:
    """Fields to move from one layout of a packed row to another. Offsets and widths are in bits."""

    sources: np.ndarray
    widths: np.ndarray
    targets: np.ndarray  # ascending
    recodes: Sequence[np.ndarray | None]  # a new code for each old one, where they change

    def plan(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the tables that a compiled kernel moves by, as uint64.

        For each field: its word, shift and mask; its new word and shift; and where its new codes
        start, or 0 if it has none. Then all the new codes.
        """
        recodes = [np.zeros(0, int) if codes is None else codes for codes in self.recodes]
        sizes = np.array([len(codes) for codes in recodes], int)
        starts = np.where(sizes > 0, 1 + np.cumsum(sizes) - sizes, 0)
        sources, targets = np.divmod(self.sources, WORD_BITS), np.divmod(self.targets, WORD_BITS)
        masks = ~np.uint64(0) >> (WORD_BITS - self.widths).astype(np.uint64)
        fields = np.column_stack([*sources, masks.view(np.int64), *targets, starts])
        return fields.astype(np.uint64), np.concatenate([[0], *recodes]).astype(np.uint64)


@dataclass(frozen=True)
class Grouped:
    """Packed rows, each with a group, a decision value and an int64 weight."""

    words: Array
    labels: Array  # int32
    groups: int
    values: Array | None  # int32; None means that each row has a value of its own
    size: int  # of the decision, in values
    weights: Array


@dataclass(frozen=True)
class Kernels:
    """The functions that touch rows, and the sizes that suit them."""

    name: str
    ranges: Callable[[Sequence[Array]], list[Range]]
    factorize: Callable[[Array], tuple[Array, Array]]
    pack: Callable[[Sequence[Fields], tuple[int, int], Place], Array]
    repack: Callable[[Array, Moves, int], Array]
    group: Callable[[Array], tuple[Array, Array]]
    mixed: Callable[[Array, Array], Mixed]
    tally: Callable[[Array, int, Array | None, int, Array | None], Array]
    sum_rows: Callable[[Array, int, Array], Array]
    gram: Callable[[Iterable[Tile], Array], tuple[Array, Array]]
    bit_gram: Callable[[Iterable[Array], int], Array]
    entropies: Callable[[Grouped, np.ndarray, np.ndarray], np.ndarray]
    tally_fields: Callable[[Grouped, np.ndarray, np.ndarray], list[np.ndarray]]
    bitsets: Callable[[Array, np.ndarray, np.ndarray], Array]
    cover: Callable[[Array, np.ndarray, Array, Array], Array]
    # Packs and groups in one pass, where that is quicker than one after the other.
    pack_and_group: Callable[[Sequence[Fields], tuple[int, int]], Groups | None] = (
        lambda fields, shape: None
    )
    # Text, where Arrow's own CSV reader and dictionary encoding are the portable versions.
    encode_lines: Callable[[Array, int, int, Array, Array], list[Any] | None] | None = None
    encode_text: Callable[[Array, Array, Array], tuple[Array, Array, Array]] | None = None
    # Scores many fields where their counts lie, if fetching those would take longer. Given a row
    # of shifts for each smoothing, it returns Σ n ln(n + shift) over each field's counts by group,
    # code and value, less the same over their sums by group and code, which take the last shift.
    likelihoods: Callable[[Grouped, np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None
    # Returns a function of arrays, cell by cell, as one that makes no temporary arrays.
    fused: Callable[[Callable[..., Array]], Callable[..., Array]] = lambda function: function
    after_pass: Callable[[], None] = lambda: None
    threads: int = 1
    block_rows: int = 2**20
    block_bits: int = 2**30  # of encoded cells in a block
    thread_bits: int = 2**25  # less work than this is not worth a thread of its own
    float_tile_cells: int = 2**20
    bit_tile_cells: int = 2**22

    def smaller(self, factor: int) -> "Kernels":
        """Return the same kernels, with blocks and tiles that take less memory."""
        sizes = "block_rows", "block_bits", "float_tile_cells", "bit_tile_cells"
        changes: dict[str, Any] = {name: -(-getattr(self, name) // factor) for name in sizes}
        return replace(self, **changes)


def flatten(matrix: Array, library: Any) -> tuple[Array, int, int]:
    """Return the memory under a NumPy or CuPy matrix, with its row and column steps.

    One compiled kernel then serves every memory order. Bools come back as bytes.
    """
    if matrix.dtype == np.bool_:
        matrix = matrix.view(np.uint8)
    if any(stride < 0 or stride % matrix.itemsize for stride in matrix.strides):
        matrix = matrix.copy(order="C")
    rows, columns = matrix.shape
    row_step, column_step = (stride // matrix.itemsize for stride in matrix.strides)
    size = (rows - 1) * row_step + (columns - 1) * column_step + 1
    flat = library.lib.stride_tricks.as_strided(matrix, (size,), (matrix.itemsize,))
    return flat, row_step, column_step if columns > 1 else 1


def extremes(lows: Array, highs: Array, axis: int) -> tuple[Array, Array]:
    """Return the least of some numbers and the greatest of others, passing over NaN."""
    xp = namespace(lows)
    if xp.isdtype(lows.dtype, "real floating"):
        lows = xp.where(lows == lows, lows, xp.full_like(lows, xp.inf))
        highs = xp.where(highs == highs, highs, xp.full_like(highs, -xp.inf))
    return xp.min(lows, axis=axis), xp.max(highs, axis=axis)


def factorize_by_bits(
    pack: Callable[..., Array], group: Callable[[Array], tuple[Array, Array]], values: Array
) -> tuple[Array, Array]:
    """Factorize with a `group` that takes only words."""
    labels, first_rows = group(pack([Fields.of_bits(values)], (len(values), 1), place_of(values)))
    return labels, values[first_rows]
