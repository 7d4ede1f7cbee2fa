"""Rows as bit-packed keys."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from gpuctx.encoding.codes import encoded, with_levels
from gpuctx.encoding.columns import Coded, Columns, names_of
from gpuctx.encoding.levels import Levels, levels_of_numbers, unite
from gpuctx.errors import InputError, listing
from gpuctx.kernels import MAX_GROUPED_ROWS, WORD_BITS, Fields, Kernels, Moves, choose
from gpuctx.runtime.backend import Array, Place, namespace, place_of, to_hosts
from gpuctx.runtime.threads import ordered_map


@dataclass(frozen=True)
class Layout:
    """Where each column's code lies in a packed row. No code crosses from one word to the next."""

    widths: np.ndarray
    offsets: np.ndarray
    words: int


@functools.lru_cache(maxsize=16)
def layout_of(widths: tuple[int, ...]) -> Layout:
    offsets, end = [], 0
    for width in widths:
        if end % WORD_BITS + width > WORD_BITS:
            end += -end % WORD_BITS
        offsets.append(end)
        end += width
    words = max(1, -(-end // WORD_BITS))
    return Layout(np.array(widths, np.int64), np.array(offsets, np.int64), words)


@dataclass(frozen=True, eq=False)
class Keys:
    """Rows of uint64 words, with the names and levels that give the bits their meaning.

    Raw columns can be grouped and moved as they are. They have codes only `with_levels`.
    """

    names: tuple[str, ...]
    levels: tuple[Levels, ...]
    layout: Layout
    words: Array

    def __len__(self) -> int:
        return int(self.words.shape[0])

    @property
    def kernels(self) -> Kernels:
        """The kernels that suit work on these keys."""
        return choose(place_of(self.words), *self.words.shape)

    @property
    def raw_columns(self) -> list[int]:
        return [column for column, levels in enumerate(self.levels) if levels.raw is not None]

    @property
    def numbered(self) -> "Keys":
        """These keys with codes in place of raw bits, whose levels are all null."""
        return self._numbering[0] if self.raw_columns else self

    @property
    def with_levels(self) -> "Keys":
        """These keys with codes in place of raw bits. Their values are copied to the host."""
        return self._with_levels if self.raw_columns else self

    @functools.cached_property
    def _numbering(self) -> tuple["Keys", dict[int, Array]]:
        """Return `numbered`, and the bits that each raw column's codes stand for."""
        place, kernels, levels = place_of(self.words), self.kernels, list(self.levels)

        def number(column: int) -> tuple[Coded, Array]:
            own = self.bits(int(self.layout.offsets[column]), int(self.layout.widths[column]))
            codes, first_rows = kernels.group(own[:, None])
            unknown = Levels(pa.nulls(first_rows.shape[0]))
            return Coded.single(codes, unknown, column), place.xp.take(own, first_rows)

        coded, found = zip(*ordered_map(number, self.raw_columns, kernels.threads), strict=True)
        bits = dict(zip(self.raw_columns, found, strict=True))
        for column, part in zip(bits, coded, strict=True):
            levels[column] = part.levels[0]
        layout = _layout_for(levels)
        others = np.setdiff1d(np.arange(len(levels)), list(bits))
        words = self._moved(others, [None] * len(others), layout.offsets[others], layout.words)
        fields = [p.fields(layout.offsets[p.positions], layout.widths[p.positions]) for p in coded]
        words |= kernels.pack(fields, (len(self), layout.words), place)
        return Keys(self.names, tuple(levels), layout, words), bits

    @functools.cached_property
    def _with_levels(self) -> "Keys":
        (keys, bits), levels = self._numbering, list(self.levels)
        for column, own in zip(bits, to_hosts(*bits.values()), strict=True):
            numbers = own.astype(f"u{levels[column].bits // 8}").view(np.dtype(levels[column].raw))
            levels[column] = levels_of_numbers(numbers, levels[column].nominal)
        return replace(keys, levels=tuple(levels))

    def take(self, rows: Array) -> "Keys":
        return replace(self, words=namespace(self.words).take(self.words, rows, axis=0))

    def at(self, place: Place) -> "Keys":
        return replace(self, words=place.put(self.words))

    def codes(self, column: int) -> Array:
        """Return one column's codes, as int32."""
        xp = namespace(self.words)
        bits = self.bits(int(self.layout.offsets[column]), int(self.layout.widths[column]))
        return xp.astype(bits, xp.int32)

    def code_matrix(self) -> np.ndarray:
        """Return every column's codes, of keys on the host."""
        word_of, shifts = np.divmod(self.layout.offsets, WORD_BITS)
        masks = ((1 << self.layout.widths) - 1).astype(np.uint64)
        return np.asarray((self.words[:, word_of] >> shifts.astype(np.uint64)) & masks)

    def distinct(self, kernels: Kernels | None = None) -> tuple["Keys", Array, Array]:
        """Return the distinct keys in order of appearance, each row's, and each one's first row."""
        if len(self) > MAX_GROUPED_ROWS:
            raise InputError(f"there are over {MAX_GROUPED_ROWS:,} classes; use fewer attributes")
        labels, first_rows = (kernels or self.kernels).group(self.words)
        return (
            self if len(self) == first_rows.shape[0] else self.take(first_rows),
            labels,
            first_rows,
        )

    def project(self, columns: Sequence[int]) -> "Keys":
        """Return the keys of some of the columns."""
        levels = tuple(self.levels[column] for column in columns)
        layout = _layout_for(levels)
        words = self._repacked(columns, [None] * len(columns), layout)
        return Keys(tuple(self.names[column] for column in columns), levels, layout, words)

    def recoded(self, changes: Mapping[int, tuple[Levels, np.ndarray]]) -> "Keys":
        """Return keys in which some columns have other levels, and a new code for each old one."""
        columns = range(len(self.names))
        levels = tuple(changes[at][0] if at in changes else self.levels[at] for at in columns)
        layout = _layout_for(levels)
        recodes = [changes[at][1] if at in changes else None for at in columns]
        return Keys(self.names, levels, layout, self._repacked(columns, recodes, layout))

    def bits(self, offset: int, width: int) -> Array:
        word, shift = divmod(offset, WORD_BITS)
        shifted = self.words[:, word] >> shift
        return shifted if shift + width == WORD_BITS else shifted & ((1 << width) - 1)

    def _repacked(
        self, columns: Sequence[int], recodes: Sequence[np.ndarray | None], layout: Layout
    ) -> Array:
        """Return the words of these columns in another layout, with new codes where given."""
        order = np.asarray(columns, np.int64)
        is_same = np.array_equal(self.layout.offsets[order], layout.offsets)
        if is_same and len(order) == len(self.names) and all(own is None for own in recodes):
            return self.words
        return self._moved(order, recodes, layout.offsets, layout.words)

    def _moved(
        self,
        columns: np.ndarray,
        recodes: Sequence[np.ndarray | None],
        targets: np.ndarray,
        words: int,
    ) -> Array:
        """Codes that are neighbours in one word, both before and after, move together."""
        sources, widths = self.layout.offsets[columns], self.layout.widths[columns]
        unchanged = np.array([recode is None for recode in recodes], bool)
        joins = unchanged[1:] & unchanged[:-1]
        for offsets in sources, targets:
            joins &= (np.diff(offsets) == widths[:-1]) & (offsets[1:] % WORD_BITS != 0)
        starts = np.flatnonzero(np.append(True, ~joins)[: len(columns)])
        widths, recodes = (
            np.add.reduceat(widths, starts),
            [recodes[start] for start in starts.tolist()],
        )
        moves = Moves(sources[starts], widths, targets[starts], recodes)
        return self.kernels.repack(self.words, moves, words)


@dataclass(frozen=True)
class Unpacked:
    """Rows that are encoded and laid out, and are yet to be packed."""

    names: tuple[str, ...]
    levels: tuple[Levels, ...]
    layout: Layout
    fields: Sequence[Fields]
    shape: tuple[int, int]  # of the words

    @classmethod
    def encode(cls, groups: Sequence[Columns], rows: int, kernels: Kernels) -> "Unpacked":
        return cls.of(names_of(groups), with_levels(encoded(groups, kernels), kernels), rows)

    @classmethod
    def of(cls, names: tuple[str, ...], coded: Sequence[Coded], rows: int) -> "Unpacked":
        levels = np.empty(len(names), object)
        for part in coded:
            levels[part.positions] = np.fromiter(part.levels, object)
        layout = _layout_for(levels.tolist())
        fields = [p.fields(layout.offsets[p.positions], layout.widths[p.positions]) for p in coded]
        return cls(names, tuple(levels), layout, fields, (rows, layout.words))

    def keys(self, words: Array) -> Keys:
        return Keys(self.names, self.levels, self.layout, words)

    def packed(self, kernels: Kernels, place: Place) -> Keys:
        return self.keys(kernels.pack(self.fields, self.shape, place))


def _layout_for(levels: Sequence[Levels]) -> Layout:
    bits = {shared: shared.bits for shared in set(levels)}
    return layout_of(tuple(map(bits.__getitem__, levels)))


def match_columns(names: Sequence[str], others: Sequence[str]) -> Sequence[int]:
    """Return where each name stands among others, which must be the same names."""
    if names == others:
        return range(len(names))
    if unmatched := sorted(set(names) ^ set(others)):
        raise InputError(f"the two tables differ in their columns: {listing(unmatched)}")
    position = {name: index for index, name in enumerate(others)}
    return [position[name] for name in names]


def _raw_types(keys: Keys) -> dict[str, tuple[np.dtype | None, bool]]:
    return {keys.names[c]: (keys.levels[c].raw, keys.levels[c].nominal) for c in keys.raw_columns}


def concatenate(parts: Sequence[Keys]) -> Keys:
    """Join keys end to end, matching columns by name and levels by value."""
    first = parts[0]
    xp = namespace(first.words)
    if all(part.names == first.names and part.levels == first.levels for part in parts):
        return replace(first, words=xp.concat([part.words for part in parts]))
    if any(_raw_types(part) != _raw_types(first) for part in parts):
        return concatenate([part.with_levels for part in parts])
    orders = [match_columns(first.names, part.names) for part in parts]
    united = [
        unite(name, [part.levels[order[i]] for part, order in zip(parts, orders, strict=True)])
        for i, name in enumerate(first.names)
    ]
    levels = tuple(union for union, _ in united)
    layout = _layout_for(levels)
    words = [
        part._repacked(orders[index], [recodes[index] for _, recodes in united], layout)
        for index, part in enumerate(parts)
    ]
    return Keys(first.names, levels, layout, xp.concat(words))
