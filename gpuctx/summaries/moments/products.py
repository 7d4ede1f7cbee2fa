"""The moments of one block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuctx.encoding.blocks import Block
from gpuctx.encoding.columns import names_of
from gpuctx.encoding.levels import Levels
from gpuctx.errors import InputError
from gpuctx.kernels import WORD_BITS, Fields
from gpuctx.kernels.interface import WHOLE
from gpuctx.kernels.portable import side_by_side
from gpuctx.runtime.backend import Array, namespace, to_host
from gpuctx.summaries.moments.comoments import MAX_LEVELS, Comoments, Means, check_terms
from gpuctx.summaries.moments.panels import (
    NUMBER,
    Panel,
    Term,
    level_panel,
    nominal_columns,
    number_panels,
    occurring_codes,
    tiles,
    with_gaps,
)

SAMPLED_ROWS = 15
MOST_BIT_OBJECTS = 2**31
# So that a tile's work outweighs its result. With a power of two, BLAS's panels clash in the cache.
FEWEST_TILE_ROWS = {"float": 2000, "bit": 2**14}


@dataclass(frozen=True)
class Expansion:
    """A block's columns as panels: a term for each number, and for each level that occurs."""

    panels: list[Panel]
    levels: dict[str, Levels]
    omitted: frozenset[str]

    @classmethod
    def of(cls, block: Block) -> "Expansion":
        panels: list[Panel] = []
        levels, omitted = {}, set()
        for group in (*block.attributes, *block.decisions):
            if not group.nominal:
                panels += number_panels(group)
                continue
            for name, codes, found in nominal_columns(group, block):
                occurring = occurring_codes(codes, found, block)
                if len(occurring) > MAX_LEVELS:
                    omitted.add(name)
                else:
                    levels[name] = found
                    panels.append(level_panel(name, codes, occurring, block))
        return cls(panels, levels, frozenset(omitted))

    def means(
        self, block: Block, panels: Sequence[Panel], origin: np.ndarray, sums: np.ndarray
    ) -> Means:
        columns = names_of(block.attributes), names_of(block.decisions)
        count, terms = block.objects, terms_of(panels)
        return Means(*columns, self.levels, self.omitted, terms, count, origin, sums / count)


def terms_of(panels: Sequence[Panel]) -> list[Term]:
    return [term for panel in panels for term in panel.terms]


def _are_numbers(panels: Sequence[Panel]) -> np.ndarray:
    return np.array([role == NUMBER for _, role in terms_of(panels)])


def measure_block(block: Block) -> Comoments:
    expansion, count = Expansion.of(block), block.objects
    panels, xp = expansion.panels, block.place.xp
    check_terms(width := len(terms_of(panels)))
    if not panels:
        origin, sums, matrix = np.zeros(0), np.zeros(0), block.place.zeros((0, 0), xp.float64)
    elif _are_bits(panels, sample := _sample(panels, block), block):
        products = _bit_gram(panels, width, block)
        ones = xp.linalg.diagonal(products)
        # Exact, for under 2**31 objects.
        centred = count * products - ones[:, None] * ones[None, :]
        matrix, sums = xp.astype(centred, xp.float64) / count, to_host(ones)
        origin = np.where(_are_numbers(panels) & (2 * sums > count), 1.0, 0.0)
        sums = sums - count * origin
    else:
        panels, origin, sums, products = _float_gram(panels, sample, block)
        totals = block.place.put(sums)
        matrix = products - totals[:, None] * (totals / count)[None, :]
    return Comoments(**vars(expansion.means(block, panels, origin, sums)), matrix=matrix)


def block_means(block: Block) -> Means:
    """Return the means alone, for a block too wide for its co-moments."""
    expansion = Expansion.of(block)
    if not (panels := expansion.panels):
        return expansion.means(block, panels, np.zeros(0), np.zeros(0))
    xp, origin = block.encoded_at.xp, _origin(panels, _sample(panels, block), block)

    def column_sums(panels: Sequence[Panel], origin: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(origin))
        for parts, weights in tiles(panels, block, block.kernels.float_tile_cells // len(sums) + 1):
            shifted = side_by_side(parts) - block.encoded_at.put(origin)
            if weights is not None:
                shifted = shifted * xp.astype(weights, xp.float64)[:, None]
            sums += to_host(xp.sum(shifted, axis=0))
        return sums

    sums = column_sums(panels, origin)
    if (gapped := np.isnan(sums)).any():
        panels, origin = _fill_gaps(panels, gapped, origin, block)
        sums = column_sums(panels, origin)
    check_finite([name for name, _ in terms_of(panels)], sums)
    return expansion.means(block, panels, origin, sums)


def _sample(panels: Sequence[Panel], block: Block) -> np.ndarray:
    """Return the terms' values for a few evenly spaced objects."""
    xp, shares = block.encoded_at.xp, block.shares
    fractions = (np.arange(SAMPLED_ROWS) + 0.5) / SAMPLED_ROWS
    positions = block.encoded_at.put((fractions * block.objects).astype(np.int64))
    if shares is not None:
        positions = xp.searchsorted(xp.cumulative_sum(shares), positions, side="right")
    return to_host(side_by_side([panel.at(positions, block) for panel in panels]))


def _are_bits(panels: Sequence[Panel], sample: np.ndarray, block: Block) -> bool:
    if block.objects > MOST_BIT_OBJECTS or not ((sample == 0) | (sample == 1)).all():
        return False
    for panel in panels:
        if panel.terms[0][1] == NUMBER and panel.matrix.dtype != block.encoded_at.xp.bool:
            ((low, high, kinds),) = block.kernels.ranges([panel.matrix])
            if not (kinds.max() == WHOLE and low.min() >= 0 and high.max() <= 1):
                return False
    return True


def _bit_gram(panels: Sequence[Panel], width: int, block: Block) -> Array:
    def packed(parts: Sequence[Array]) -> Array:
        fields, left = [], 0
        for part in parts:
            columns = np.arange(part.shape[1])
            fields.append(Fields(part, columns, 0 * columns, left + columns, 0 * columns + 1))
            left += len(columns)
        return block.kernels.pack(fields, (parts[0].shape[0], -(-width // WORD_BITS)), block.place)

    step = max(FEWEST_TILE_ROWS["bit"], block.kernels.bit_tile_cells // max(width, WORD_BITS))
    if block.weights is None:
        return block.kernels.bit_gram(
            (packed(parts) for parts, _ in tiles(panels, block, step)), width
        )
    xp, products = block.place.xp, block.place.zeros((width, width), block.place.xp.int64)
    # A row counts once for each power of two in its weight.
    for parts, weights in tiles(panels, block, step):
        words, weights = packed(parts), block.place.put(weights)
        for power in range(int(xp.max(weights)).bit_length()):
            if (having := xp.nonzero((weights & (1 << power)) != 0)[0]).shape[0]:
                products += block.kernels.bit_gram([xp.take(words, having, axis=0)], width) << power
    return products


def _float_gram(
    panels: Sequence[Panel], sample: np.ndarray, block: Block
) -> tuple[list[Panel], np.ndarray, np.ndarray, Array]:
    """Return the panels with their gaps filled, the origin, and the sums and products about it."""
    origin = _origin(panels, sample, block)
    # Looking for gaps would cost a pass. Those that the sample misses show in the sums instead.
    gapped = np.isnan(sample).any(axis=0)
    while True:
        filled, starts = _fill_gaps(panels, gapped, origin, block)
        step = max(FEWEST_TILE_ROWS["float"], block.kernels.float_tile_cells // len(starts))
        sums, products = block.kernels.gram(tiles(filled, block, step), block.place.put(starts))
        sums = to_host(sums)
        overlooked = np.isnan(sums[: len(gapped)]) & ~gapped
        if not overlooked.any():
            break
        gapped |= overlooked
    squares = to_host(namespace(products).linalg.diagonal(products))
    check_finite([name for name, _ in terms_of(filled)], squares)
    return filled, starts, sums, products


def _origin(panels: Sequence[Panel], sample: np.ndarray, block: Block) -> np.ndarray:
    """Return a typical value of each number, and 0 for other terms. A constant's is itself."""
    xp, ordered = block.encoded_at.xp, np.sort(sample, axis=0)  # NaN sorts last
    middle = ordered[(~np.isnan(ordered)).sum(axis=0) // 2, np.arange(sample.shape[1])]
    left = 0
    for panel in panels:
        own = middle[left : left + len(panel.terms)]
        left += len(panel.terms)
        if not np.isnan(own).any():
            continue
        step = max(1, block.kernels.float_tile_cells // len(own))
        for (part,), _ in tiles([panel], block, step):
            for column in np.flatnonzero(np.isnan(own)).tolist():
                values = part[:, column]
                own[column] = float(values[xp.argmin(xp.astype(xp.isnan(values), xp.int8))])
            if not np.isnan(own).any():
                break
    return np.where(_are_numbers(panels) & ~np.isnan(middle), middle, 0.0)


def _fill_gaps(
    panels: Sequence[Panel], gapped: np.ndarray, origin: np.ndarray, block: Block
) -> tuple[list[Panel], np.ndarray]:
    """Return the panels with gaps held at the origin, then their GAP panels; and that origin."""
    filled, gaps, left = [], [], 0
    for panel in panels:
        span = slice(left, left + len(panel.terms))
        left = span.stop
        if gapped[span].any():
            panel, where = with_gaps(panel, gapped[span], origin[span], block)
            gaps.append(where)
        filled.append(panel)
    return filled + gaps, np.append(origin, np.zeros(int(gapped.sum())))


def check_finite(names: Sequence[str], totals: np.ndarray) -> None:
    """Refuse the first column whose sum, or sum of squares, is not finite."""
    if not (finite := np.isfinite(totals)).all():
        raise InputError(
            f"column {names[int(np.argmin(finite))]!r} holds an infinite number, or one too large "
            "to square, so it has no variance; mend it, ignore it or make it nominal"
        )
