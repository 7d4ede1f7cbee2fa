"""A block's columns as matrices of numbers, made a tile of rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gpuctx.encoding.blocks import Block
from gpuctx.encoding.codes import encoded, with_levels
from gpuctx.encoding.columns import Columns
from gpuctx.encoding.levels import Levels
from gpuctx.kernels import Tile
from gpuctx.runtime.backend import Array, namespace, to_host

NUMBER = -1
GAP = -2

Term: TypeAlias = tuple[str, int]
"""A column's name and: NUMBER for its values, GAP for where they are missing, or a level's code."""


@dataclass(frozen=True)
class Panel:
    """Terms whose values come from the rows of one matrix, through `expand` if there is one."""

    terms: Sequence[Term]
    matrix: Array
    expand: Callable[[Array], Array] | None = None

    def of(self, rows: Array) -> Array:
        return rows if self.expand is None else self.expand(rows)

    def at(self, positions: Array, block: Block) -> Array:
        every = block.encoded_at.arange(self.matrix.shape[1])
        return self.of(self.matrix[positions[:, None], every[None, :]])


def number_panels(group: Columns) -> Iterator[Panel]:
    for names, matrix, columns in group.numbers():
        expand = None if columns is None else _taker(group.place.put(columns))
        yield Panel([(name, NUMBER) for name in names], matrix, expand)


def _taker(columns: Array) -> Callable[[Array], Array]:
    return lambda rows: namespace(rows).take(rows, columns, axis=1)


def nominal_columns(group: Columns, block: Block) -> Iterator[tuple[str, Array, Levels]]:
    """Yield each column's name, codes and levels."""
    found = {
        int(position): (coded.codes(index), coded.levels[index])
        for coded in with_levels(encoded([group], block.kernels), block.kernels)
        for index, position in enumerate(coded.positions)
    }
    for position, name in enumerate(group.names):
        yield name, *found[position]


def occurring_codes(codes: Array, levels: Levels, block: Block) -> np.ndarray:
    xp = block.place.xp
    labels = xp.astype(block.kept(codes), xp.int32)
    return np.flatnonzero(to_host(block.kernels.tally(labels, len(levels), None, 1, None)))


def level_panel(name: str, codes: Array, chosen: np.ndarray, block: Block) -> Panel:
    """Return an indicator column for each chosen code."""
    wanted = block.encoded_at.xp.astype(block.encoded_at.put(chosen), codes.dtype)[:, None]
    terms = [(name, code) for code in chosen.tolist()]
    return Panel(terms, codes[:, None], lambda rows: (wanted == rows.T).T)


def with_gaps(panel: Panel, gapped: np.ndarray, fill: np.ndarray, block: Block) -> list[Panel]:
    """Return a panel with `fill` in the gapped columns' gaps, and one that marks them."""
    xp = block.encoded_at.xp
    filling = block.encoded_at.put(np.where(gapped, fill, np.nan))  # other gaps must still show
    pick = _taker(block.encoded_at.put(np.flatnonzero(gapped)))

    def filled(rows: Array) -> Array:
        numbers = xp.astype(panel.of(rows), xp.float64, copy=False)
        return xp.where(xp.isnan(numbers), filling, numbers)

    gaps = [(name, GAP) for (name, _), gap in zip(panel.terms, gapped, strict=True) if gap]
    return [
        Panel(panel.terms, panel.matrix, filled),
        Panel(gaps, panel.matrix, lambda rows: pick(xp.isnan(panel.of(rows)))),
    ]


def tiles(panels: Sequence[Panel], block: Block, step: int) -> Iterator[Tile]:
    """Yield the panels' values in the counted rows, with their weights, `step` rows at a time."""
    xp = block.encoded_at.xp
    for start in range(0, block.length, step):
        span = slice(start, min(start + step, block.length))
        matrices = [panel.matrix[span, :] for panel in panels]
        weights = None if block.weights is None else block.weights[span]
        if block.counted is not None and not xp.all(mask := block.counted[span]):
            if not xp.any(mask):
                continue
            matrices = [matrix[mask] for matrix in matrices]
            weights = None if weights is None else weights[mask]
        yield [panel.of(matrix) for panel, matrix in zip(panels, matrices, strict=True)], weights
