"""Counts by the value of each single attribute, on the host: of classes, or straight from rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from gpuctx.context.rows import Rows
from gpuctx.encoding.blocks import Block
from gpuctx.encoding.keys import Keys
from gpuctx.encoding.levels import Levels, threads_for, unite
from gpuctx.encoding.outcomes import joined_decisions, joint_values
from gpuctx.kernels import Grouped, Kernels, choose
from gpuctx.kernels.portable import codes_of
from gpuctx.results.table import objects
from gpuctx.runtime.backend import Array, place_of
from gpuctx.runtime.threads import ordered_map
from gpuctx.summaries.counts.indicator import check_count_cells, row_sums
from gpuctx.summaries.counts.tally import Tally
from gpuctx.summaries.fold import Reduction, fold

FAN_IN = 8


@dataclass(frozen=True)
class _ByLevel:
    """A matrix for each attribute: all its levels × the combinations of decisions."""

    names: tuple[str, ...]
    levels: tuple[Levels, ...]
    decisions: Keys
    counts: Sequence[np.ndarray]

    @classmethod
    def of(
        cls, keys: Keys, decisions: Keys, values: Array, weights: Array, kernels: Kernels
    ) -> "_ByLevel":
        """Count rows, given each one's combination of decisions and its weight."""
        place, layout, counts = place_of(keys.words), keys.layout, []
        check_count_cells(max(map(len, keys.levels), default=0), len(decisions))
        if keys.names:
            one_group = place.zeros(len(keys), place.xp.int32)
            rows = Grouped(keys.words, one_group, 1, values, len(decisions), weights)
            counts = kernels.tally_fields(rows, layout.offsets, layout.widths)
        trimmed = [own[: len(levels)] for own, levels in zip(counts, keys.levels, strict=True)]
        return cls(keys.names, keys.levels, decisions, trimmed)

    @classmethod
    def of_block(cls, block: Block) -> "_ByLevel":
        joint, decided = joint_values(block)
        keys, xp = block.keys(block.attributes), block.place.xp
        values = None if decided is None else xp.astype(codes_of(decided, 0), xp.int32)
        if block.weights is None:
            weights = xp.ones(len(keys), dtype=xp.int64, device=block.place.device)
        else:
            weights = block.kept(block.weights)
        return cls.of(keys, joint, values, weights, block.kernels)

    @classmethod
    def merged(cls, parts: Sequence["_ByLevel"]) -> "_ByLevel":
        names, (joint, columns) = parts[0].names, joined_decisions([p.decisions for p in parts])
        united = [unite(name, [part.levels[at] for part in parts]) for at, name in enumerate(names)]
        totals = [np.zeros((len(levels), len(joint)), np.int64) for levels, _ in united]
        for at, (total, (_, recodes)) in enumerate(zip(totals, united, strict=True)):
            for part, recode, own in zip(parts, recodes, columns, strict=True):
                codes = np.arange(len(part.levels[at])) if recode is None else recode
                total[codes[:, None], own] += part.counts[at]
        return cls(names, tuple(levels for levels, _ in united), joint, totals)

    def margins(self) -> "Margins":
        def occurring(column: tuple[Levels, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            levels, counts = column
            shown = levels.in_order(np.flatnonzero(row_sums(counts)))
            return shown, counts.T.take(shown, axis=1).T

        by_level = zip(self.levels, self.counts, strict=True)
        columns = list(ordered_map(occurring, by_level, threads_for(self.levels)))
        return Margins(self.names, self.levels, columns, len(self.decisions))


@dataclass(frozen=True)
class Margins:
    """An entry for each value that occurs, by attribute and then in the order that levels show."""

    names: tuple[str, ...]
    levels: tuple[Levels, ...]  # of each attribute
    columns: Sequence[tuple[np.ndarray, np.ndarray]]  # the codes and counts of each
    size: int  # the number of combinations of decisions

    @classmethod
    def of(cls, tally: Tally) -> "Margins":
        keys, (classes, values, weights) = tally.classes, tally.cells()
        kernels = choose(place_of(keys.words), len(keys), len(keys.names))
        return _ByLevel.of(keys.take(classes), tally.decisions, values, weights, kernels).margins()

    @classmethod
    def of_rows(cls, rows: Rows, decisions: bool = True) -> "Margins":
        """Count in one pass, with no classes. Some combinations of decisions may not occur."""

        def count(block: Block) -> _ByLevel:
            return _ByLevel.of_block(block if decisions else replace(block, decisions=()))

        reduction = Reduction(count, _ByLevel.merged, lambda counts, place: counts, FAN_IN)
        return fold(rows, reduction)[0].margins()

    @classmethod
    def joined(cls, singles: Sequence["Margins"]) -> "Margins":
        """Join those of one attribute each, whose decisions are in the same order."""
        parts = ((one.names[0], one.levels[0], one.columns[0]) for one in singles)
        names, levels, columns = zip(*parts, strict=True)
        return cls(names, levels, columns, singles[0].size)

    @cached_property
    def attributes(self) -> np.ndarray:
        sizes = np.array([len(codes) for codes, _ in self.columns], int)
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def codes(self) -> np.ndarray:
        return np.concatenate([np.zeros(0, int), *(codes for codes, _ in self.columns)])

    @cached_property
    def counts(self) -> np.ndarray:
        """Entries × combinations of decisions."""
        parts = np.zeros((0, self.size), np.int64), *(counts for _, counts in self.columns)
        return np.concatenate([part.T for part in parts], axis=1).T

    def values(self, entries: np.ndarray) -> np.ndarray:
        """Return some entries' values as Python objects, with None for missing."""
        result = np.empty(len(entries), object)
        for levels, at in self._by_attribute(entries):
            result[at] = objects(levels.values.take(self.codes[entries[at]]).to_pylist())
        return result

    def text(self, entries: np.ndarray) -> pa.Array:
        pieces, order = [pa.array([], pa.large_string())], [np.zeros(0, int)]
        for levels, at in self._by_attribute(entries):
            pieces.append(levels.text(self.codes[entries[at]]))
            order.append(at)
        return pa.concat_arrays(pieces).take(np.argsort(np.concatenate(order)))

    def _by_attribute(self, entries: np.ndarray) -> Iterator[tuple[Levels, np.ndarray]]:
        owners = self.attributes[entries]
        order = np.argsort(owners, kind="stable")
        for at in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
            if len(at):
                yield self.levels[owners[at[0]]], at
