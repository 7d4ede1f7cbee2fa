"""Reducing rows to a summary: summarise each block, then merge."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from gpuctx.context.block import Block
from gpuctx.context.rows import Rows
from gpuctx.kernels import Kernels

Summary = TypeVar("Summary")


def fold(
    rows: Rows,
    summarise: Callable[[Block], Summary],
    merge: Callable[[Sequence[Summary]], Summary],
    fan_in: int,
    kernels: Kernels | None = None,
) -> tuple[Summary, int]:
    """Return the summary of all the rows, and the weight of those that miss a decision.

    Summaries merge `fan_in` at a time, as digits carry. So few are held at once, and where
    merging does not shrink them, each row is merged only a logarithmic number of times.
    """
    tiers: list[list[Summary]] = [[]]
    left_out = 0
    for visit in rows.visit(summarise, kernels):
        left_out += visit.left_out
        if visit.result is not None:
            tiers[0].append(visit.result)
        for height, tier in enumerate(tiers):
            if len(tier) == fan_in:
                if tier is tiers[-1]:
                    tiers.append([])
                tiers[height + 1].append(merge(tier))
                tier.clear()
    remaining = [summary for tier in reversed(tiers) for summary in tier]
    return merge(remaining) if len(remaining) > 1 else remaining[0], left_out
