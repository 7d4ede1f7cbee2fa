"""The columns that linear analysis sees: one for each number, and one for each common level."""

import collections
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuctx.context.new_rows import matched_levels
from gpuctx.context.rows import Rows
from gpuctx.defaults import KEPT_LEVELS
from gpuctx.encoding.blocks import Block
from gpuctx.encoding.keys import Keys
from gpuctx.encoding.levels import Levels, as_numbers
from gpuctx.errors import InputError, listing
from gpuctx.kernels import Tile
from gpuctx.kernels.portable import side_by_side
from gpuctx.runtime.backend import Array, place_of
from gpuctx.summaries.moments.comoments import MAX_LEVELS, Means
from gpuctx.summaries.moments.panels import (
    GAP,
    NUMBER,
    Panel,
    nominal_columns,
    number_panels,
    tiles,
)

POOLED = "(other)"


@dataclass(frozen=True)
class Nominal:
    """How a nominal attribute's levels become columns."""

    levels: Levels
    kept: np.ndarray  # codes, one for each column
    pooled: bool  # whether a last column holds all the other levels

    @property
    def width(self) -> int:
        return len(self.kept) + self.pooled


@dataclass(frozen=True, eq=False)
class Features:
    """What is decided once every row has been seen: the columns, their order and their means."""

    columns: tuple[str, ...]
    owners: tuple[str, ...]  # the attribute of each column
    nominal: Mapping[str, Nominal]
    sources: np.ndarray  # each column's term or, counting on from the last term, its pool
    pools: Sequence[np.ndarray]  # of terms
    origin: np.ndarray
    offsets: np.ndarray  # the means less the origin
    moves: np.ndarray  # what takes each term's missing numbers from its origin to its mean
    count: int
    notes: tuple[str, ...]

    @classmethod
    def of(cls, means: Means, decisions: bool = False) -> "Features":
        """Return the attributes' columns, followed by the decisions' if asked."""
        if means.count < 2:
            raise InputError("variances need at least 2 rows, and there is only 1")
        found: dict[str, dict[int, int]] = collections.defaultdict(dict)
        for position, (name, role) in enumerate(means.terms):
            found[name][role] = position
        sizes = np.rint(means.offsets * means.count)  # of levels and gaps
        columns, sources, nominal = [], [], {}
        owners: list[str] = []
        pools: list[np.ndarray] = []
        for name in means.attributes + (means.decisions if decisions else ()):
            if name in means.omitted:
                continue
            terms = found[name]
            if NUMBER in terms:
                columns.append(name)
                sources.append(terms[NUMBER])
            else:
                levels = means.levels[name]
                codes = levels.in_order(np.array(list(terms)))
                positions = np.array([terms[code] for code in codes.tolist()])
                commonest = np.argsort(-sizes[positions], kind="stable")
                kept, rest = np.sort(commonest[:KEPT_LEVELS]), commonest[KEPT_LEVELS:]
                nominal[name] = Nominal(levels, codes[kept], pooled=bool(len(rest)))
                columns += [f"{name}={text}" for text in levels.text(codes[kept]).to_pylist()]
                sources += positions[kept].tolist()
                if len(rest):
                    columns.append(f"{name}={POOLED}")
                    sources.append(len(means.terms) + len(pools))
                    pools.append(positions[rest])
            owners += [name] * (len(columns) - len(owners))
        notes = _notes(
            means, nominal, {n: int(sizes[t[GAP]]) for n, t in found.items() if GAP in t}
        )
        if not columns or owners[0] not in means.attributes:
            raise InputError(" ".join(["there is no attribute to measure.", *notes]))

        moves = means.offsets * reciprocal(means.present())
        origin = np.append(means.origin, np.zeros(len(pools)))[sources]
        offsets = np.append(moves, [moves[pool].sum() for pool in pools])[sources]
        return cls(
            tuple(columns), tuple(owners), nominal, np.array(sources), pools,
            origin, offsets, moves, means.count, notes,
        )  # fmt: skip

    @property
    def attributes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.owners))

    def from_terms(self, matrix: Array) -> Array:
        """Turn a matrix with a column for each term into one with a column for each feature."""
        place = place_of(matrix)
        xp = place.xp
        if np.array_equal(self.sources, np.arange(matrix.shape[1])):
            return matrix
        pooled = [
            xp.sum(xp.take(matrix, place.put(pool), axis=1), axis=1, keepdims=True)
            for pool in self.pools
        ]
        return xp.take(xp.concat([matrix, *pooled], axis=1), place.put(self.sources), axis=1)

    def standard_scales(self, variances: np.ndarray) -> np.ndarray:
        """Return the factors that give each attribute variance 1 in all, and a constant 0."""
        divisors = variances.copy()
        if self.nominal:
            widths = np.array(
                [self.nominal[n].width if n in self.nominal else 0 for n in self.owners]
            )
            # An indicator of share p has variance p(1 − p)·N/(N − 1), and Σ(1 − p) = levels − 1.
            shares = self.offsets * (widths - 1) * self.count / (self.count - 1)
            divisors = np.where(widths > 0, shares, divisors)
        return reciprocal(np.sqrt(divisors))

    def centred(self, block: Block) -> Iterator[Tile]:
        """Yield a block's rows less the means, at its source. What is unknown becomes 0."""
        xp, put, panels = block.encoded_at.xp, block.encoded_at.put, list(self._panels(block))
        origin, offsets = put(self.origin), put(self.offsets)
        step = block.kernels.float_tile_cells // len(self.columns) + 1
        for parts, weights in tiles(panels, block, step):
            values = side_by_side(parts)
            values -= origin
            values -= offsets
            if not xp.all(xp.isfinite(values)):
                if xp.any(infinite := xp.any(xp.isinf(values), axis=0)):
                    name = self.owners[int(xp.nonzero(infinite)[0][0])]
                    raise InputError(f"column {name!r} holds an infinite number; mend it")
                values = xp.where(xp.isnan(values), 0.0, values)
            yield [values], weights

    def centred_keys(self, keys: Keys) -> np.ndarray:
        """Do as `centred` does for rows on the host that are already packed."""
        position, parts = {name: at for at, name in enumerate(keys.names)}, []
        for name in self.attributes:
            codes, levels = keys.codes(position[name]), keys.levels[position[name]]
            if name in self.nominal:
                parts.append(self._indicators(name, codes, levels).of(codes[:, None]))
            else:
                parts.append(as_numbers(levels.values.take(codes))[:, None])
        return np.asarray(np.nan_to_num(np.hstack(parts) - self.origin - self.offsets))

    def map_rows(self, rows: Rows, function: Callable[[Array], Array]) -> Array:
        """Apply a function to every row's centred values, whatever its weight or decision."""
        rows = replace(rows, decisions=(), weights=None, place=rows.home)
        xp = rows.home.xp
        width = function(rows.home.zeros((1, len(self.columns)), xp.float64)).shape[1]
        result = rows.home.zeros((rows.length, width), xp.float64)

        def fill(block: Block) -> None:
            top = block.start
            for (tile,), _ in self.centred(block):
                result[top : top + tile.shape[0], :] = function(tile)
                top += tile.shape[0]

        list(rows.each_block(fill))
        return result

    def _panels(self, block: Block) -> Iterator[Panel]:
        for group in block.attributes:
            labelled = np.array([name in self.nominal for name in group.names])
            for run in np.split(np.arange(len(labelled)), np.flatnonzero(np.diff(labelled)) + 1):
                part = group.select(run)
                if labelled[run[0]]:
                    for name, codes, levels in nominal_columns(replace(part, nominal=True), block):
                        yield self._indicators(name, codes, levels)
                elif part.nominal:
                    raise InputError(f"column {part.names[0]!r} held numbers, but now holds labels")
                else:
                    yield from number_panels(part)

    def _indicators(self, name: str, codes: Array, levels: Levels) -> Panel:
        """Return a level's column by its value. One never seen is pooled, or else unknown."""
        place, fitted = place_of(codes), self.nominal[name]
        xp = place.xp
        column_of = np.full(len(fitted.levels) + 1, len(fitted.kept))
        column_of[fitted.kept] = np.arange(len(fitted.kept))
        chosen = place.put(column_of[matched_levels(name, fitted.levels, levels)])
        patterns = place.put(np.vstack([np.eye(fitted.width), np.full(fitted.width, np.nan)]))

        def expand(rows: Array) -> Array:
            return xp.take(patterns, xp.take(chosen, xp.astype(rows[:, 0], xp.int64)), axis=0)

        return Panel((), codes[:, None], expand)


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Return 1 / values, but 0 for 0."""
    return np.asarray(np.divide(1, values, out=np.zeros(len(values)), where=values > 0))


def _notes(
    means: Means, nominal: Mapping[str, Nominal], gaps: Mapping[str, int]
) -> tuple[str, ...]:
    omitted = [name for name in means.attributes if name in means.omitted]
    pooled = [name for name, found in nominal.items() if found.pooled]
    filled = [f"{name} ({gaps[name]:,})" for name in means.attributes if gaps.get(name)]
    topics = {
        f"Left out of the linear analysis, with over {MAX_LEVELS} levels": omitted,
        f"The linear analysis pools levels outside the {KEPT_LEVELS} commonest in": pooled,
        "The linear analysis takes a missing number as its column's mean in": filled,
    }
    return tuple(f"{topic}: {listing(names, 10)}." for topic, names in topics.items() if names)
