"""The least and the greatest finite number of each attribute."""

from collections.abc import Sequence

import numpy as np

from gpuctx.context.rows import Rows
from gpuctx.encoding.blocks import Block
from gpuctx.runtime.backend import Array, namespace
from gpuctx.summaries.fold import Reduction, fold
from gpuctx.summaries.moments.panels import number_panels, tiles

FAN_IN = 32


def finite_extremes(rows: Rows) -> np.ndarray:
    """Return the pair of each attribute, over the rows that count. They must all be numbers."""
    return fold(rows, Reduction(_extremes_in, _widest, lambda ends, place: ends, FAN_IN))[0]


def _extremes_in(block: Block) -> np.ndarray:
    panels = [panel for group in block.attributes for panel in number_panels(group)]
    step = block.kernels.float_tile_cells // sum(len(panel.terms) for panel in panels) + 1
    found = []
    for parts, _ in tiles(panels, block, step):
        ranges = block.kernels.ranges(list(map(_finite, parts)))
        found.append(np.hstack([own[:2] for own in ranges], dtype=np.float64).T)
    return _widest(found)


def _finite(numbers: Array) -> Array:
    xp = namespace(numbers)
    is_real = xp.isdtype(numbers.dtype, "real floating")
    return xp.where(xp.isfinite(numbers), numbers, xp.nan) if is_real else numbers


def _widest(parts: Sequence[np.ndarray]) -> np.ndarray:
    """A part with no number has NaN, or inf and -inf."""
    lows, highs = np.stack(parts).T
    return np.column_stack([np.fmin.reduce(lows, axis=1), np.fmax.reduce(highs, axis=1)])
