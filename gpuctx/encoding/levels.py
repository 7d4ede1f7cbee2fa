"""The distinct values of a column. A value's code is its position among them."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError
from gpuctx.kernels import choose
from gpuctx.results.text import MISSING
from gpuctx.runtime.backend import HOST
from gpuctx.runtime.threads import cpu_threads
from gpuctx.values.cells import is_text, tidy_text

YES_OR_NO = "yes", "no", None
LONGEST_RUN = 1024  # whole numbers that lie this close are coded by subtraction, with no search
SHARED_BYTES = 512
MANY_VALUES = 2**17
UNITS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


@dataclass(frozen=True)
class FineBins:
    """Narrow intervals, closed above, that stand for a column's many numbers until it is cut."""

    edges: tuple[float, ...]
    kind: pa.DataType  # of the column, if it holds dates or times
    is_id: bool


@dataclass(frozen=True, eq=False)
class Levels:
    """Distinct values, with null for missing. Some may occur in no row that is counted."""

    values: pa.Array
    nominal: bool = False
    ordered: bool = False  # shown in this order, as a categorical's are, instead of sorted
    cuts: tuple[float, ...] | None = None  # if these are intervals of numbers
    cut_labels: tuple[str, ...] = ()
    bins: FineBins | None = None  # if each value is only a typical number of its bin
    raw: np.dtype | None = None  # if none are listed, and a code is the bits of a number

    def __len__(self) -> int:
        return len(self.values)

    @property
    def bits(self) -> int:
        if self.raw is not None:
            return 8 * self.raw.itemsize
        return max(1, (len(self) - 1).bit_length())

    @property
    def kind(self) -> pa.DataType:
        """The type of the column's values."""
        return self.values.type if self.bins is None else self.bins.kind

    @property
    def edges(self) -> tuple[float, ...]:
        """Where the intervals or the bins meet."""
        return (self.cuts or ()) if self.bins is None else self.bins.edges

    def numbers(self, codes: np.ndarray) -> np.ndarray:
        """Return some levels as float64, with NaN for missing. A bin counts as its upper end."""
        if self.bins is None:
            return as_numbers(self.values.take(codes))
        return np.asarray(np.array([*self.edges, np.inf, np.nan])[codes])

    @property
    def code_type(self) -> str:
        return "uint8" if len(self) <= 256 else "int32"

    def in_order(self, codes: np.ndarray) -> np.ndarray:
        """Return distinct codes in the order that their levels are shown, with missing last."""
        values = self.values.take(codes)
        if self.ordered:
            return codes[np.lexsort([codes, values.is_null().to_numpy(zero_copy_only=False)])]
        if pa.types.is_floating(values.type):  # NumPy sorts these several times faster
            return np.asarray(codes[np.argsort(values.to_numpy(zero_copy_only=False))])
        return np.asarray(codes[pc.array_sort_indices(values).to_numpy()])

    def text(self, codes: np.ndarray) -> pa.Array:
        few = len(self) < len(codes)  # then each level is written out once
        text = self.values if few else self.values.take(codes)
        if pa.types.is_duration(text.type):  # Arrow would write bare ticks
            text = pa.array([None if span is None else str(span) for span in text.to_pylist()])
        text = text.cast(pa.large_string())
        return (text.take(codes) if few else text).fill_null(MISSING)

    def are_binary(self, codes: np.ndarray) -> bool:
        """Whether these levels, missing aside, are bools or only 0 and 1."""
        kind = self.values.type
        numbers = pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_()
        if self.nominal or not numbers or len(codes) > 3:
            return False
        return set(self.values.take(codes).to_pylist()) <= {0, 1, None}


@functools.cache
def truth_levels(nominal: bool) -> Levels:
    return Levels(pa.array([False, True]), nominal)


@functools.lru_cache(maxsize=1024)
def run_of_levels(low: int, high: int, gapped: bool, dtype: np.dtype, nominal: bool) -> Levels:
    """Return any gap, then the numbers `low` to `high`. Blocks share them, so merging is free."""
    numbers = np.arange(low - gapped, high + 1)
    return Levels(pa.array(numbers.astype(dtype), mask=numbers < low), nominal)


@functools.cache
def raw_levels(dtype: np.dtype, nominal: bool) -> Levels:
    """Return the levels of numbers that are packed as their own bits, since they are many."""
    return Levels(pa.array(np.zeros(0, dtype)), nominal, raw=dtype)


def levels_of_numbers(numbers: np.ndarray, nominal: bool) -> Levels:
    """Return distinct numbers as levels. NaN is missing, and -0.0 is 0.0."""
    with np.errstate(invalid="ignore"):
        return Levels(pa.array(numbers + 0, mask=numbers != numbers), nominal)


def threads_for(levels: Iterable[Levels]) -> int:
    """Return how many threads are worth using on so many levels, a column for each."""
    return cpu_threads() if any(len(own) >= MANY_VALUES for own in levels) else 1


def find_levels(values: pa.Array, exact: bool = False) -> tuple[np.ndarray, Levels]:
    """Return the code of each value, and the levels. NaN is missing, and -0.0 is 0.0."""
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy(zero_copy_only=False)
        with np.errstate(invalid="ignore"):
            values = pa.array(numbers + 0, mask=np.isnan(numbers))
    elif is_text(values.type):
        values = values.cast(pa.large_string())
        values = values if exact else tidy_text(values)
    return _encode(values)


def levels_of_entries(
    entries: pa.Array, exact: bool, nominal: bool, ordered: bool
) -> tuple[np.ndarray, Levels]:
    """Do as `find_levels` does for a dictionary. Blocks with the same few labels share levels."""
    if is_text(entries.type) and entries.nbytes <= SHARED_BYTES:
        return _shared_levels(tuple(entries.to_pylist()), exact, nominal, ordered)
    codes, levels = find_levels(entries, exact)
    return codes, replace(levels, nominal=nominal, ordered=ordered)


@functools.lru_cache(maxsize=1024)
def _shared_levels(
    entries: tuple[str | None, ...], exact: bool, nominal: bool, ordered: bool
) -> tuple[np.ndarray, Levels]:
    codes, levels = find_levels(pa.array(entries, pa.large_string()), exact)
    return codes, replace(levels, nominal=nominal, ordered=ordered)


def _encode(values: pa.Array) -> tuple[np.ndarray, Levels]:
    many = len(values) - values.null_count >= MANY_VALUES and pa.types.is_primitive(values.type)
    if many and (width := values.type.bit_width) in (32, 64):
        # Arrow's table would outgrow the cache, and take ten times as long.
        bits = values.view(pa.uint64() if width == 64 else pa.uint32()).fill_null(0).to_numpy()
        words = bits.astype(np.uint64, copy=False)[:, None]
        if values.null_count:
            words = np.column_stack([words, values.is_null().to_numpy(zero_copy_only=False)])
        codes, firsts = choose(HOST, *words.shape).group(words)
        return codes, Levels(values if len(firsts) == len(values) else values.take(firsts))
    encoded = values.dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy(), Levels(encoded.dictionary)


def as_numbers(values: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Return float64, with NaN for null. Dates and times count in seconds."""
    per_second = 1.0
    if pa.types.is_temporal(values.type):
        if pa.types.is_date(values.type):
            values = values.cast(pa.timestamp("ms"))
        per_second = UNITS_PER_SECOND[values.type.unit]
        values = values.cast(pa.int64() if values.type.bit_width == 64 else pa.int32())
    numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.asarray(numbers / per_second)


def unite(name: str, parts: Sequence[Levels]) -> tuple[Levels, list[np.ndarray | None]]:
    """Match levels by value. Return their union, and each part's new codes if they change."""
    first = parts[0]
    if any(part.cuts != first.cuts for part in parts):
        raise InputError(f"column {name!r} is cut differently in the two tables; use the same cuts")
    if all(
        part is first or (part.nominal == first.nominal and part.values.equals(first.values))
        for part in parts
    ):
        return first, [None] * len(parts)
    arrays = _in_one_type(name, [part.values for part in parts])
    codes, union = _encode(pa.concat_arrays(arrays))
    pieces = np.split(codes, np.cumsum([len(part) for part in parts[:-1]]))
    nominal, ordered = any(part.nominal for part in parts), all(part.ordered for part in parts)
    return replace(union, nominal=nominal, ordered=ordered), list(map(unless_identity, pieces))


def spelled_like(levels: Levels, other: Levels | None) -> Levels:
    """Write yes and no as another table does, if that is all that both hold."""
    if (
        other is None
        or max(len(levels), len(other)) > len(YES_OR_NO)
        or not is_text(levels.values.type)
    ):
        return levels
    own, theirs = levels.values.to_pylist(), other.values.to_pylist()
    if {str(word).lower() for word in own + theirs if word is not None} - {"yes", "no"}:
        return levels
    spelling = {word.lower(): word for word in theirs if word}
    words = [word and spelling.get(word.lower(), word) for word in own]
    return (
        replace(levels, values=pa.array(words, levels.values.type))
        if len(set(words)) == len(own)
        else levels
    )


def unless_identity(codes: np.ndarray) -> np.ndarray | None:
    return None if np.array_equal(codes, np.arange(len(codes))) else codes


def _in_one_type(name: str, arrays: list[pa.Array]) -> list[pa.Array]:
    kinds = {array.type for array in arrays if array.null_count < len(array)} or {arrays[0].type}
    common = next(iter(kinds))
    try:
        if len(kinds) > 1:
            schemas = [pa.schema({"": pa.int8() if k == pa.bool_() else k}) for k in kinds]
            common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        return [
            array.cast(common) if array.null_count < len(array) else pa.nulls(len(array), common)
            for array in arrays
        ]
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        found = " and ".join(sorted("text" if is_text(kind) else str(kind) for kind in kinds))
        raise InputError(
            f"column {name!r} holds {found}, whose values cannot be matched; give it one type"
        ) from error
