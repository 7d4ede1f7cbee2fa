"""Plots of an analysis's held-out check."""

from collections.abc import Callable

import numpy as np

from gpuctx.analysis.findings import Findings
from gpuctx.analysis.validation import ScoreBins
from gpuctx.plot.style import COLOURS, GREY, Axes, axes, legend, part_of
from gpuctx.results.text import label


def calibration(analysis: Findings, ax: Axes = None) -> Axes:
    """Draw the share of held-out objects with each outcome against its predicted probability."""
    ax = _curves(analysis, ax, lambda bins: (bins.predicted, np.divide(bins.hits, bins.objects)))
    top = min(1.0, 1.1 * max((np.max(line.get_xydata()) for line in ax.lines), default=1) or 1.0)
    ax.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=0.8, zorder=0)
    ax.set(xlabel="predicted probability", ylabel="observed share")
    return ax


def lift(analysis: Findings, ax: Axes = None) -> Axes:
    """Draw how many times commoner each outcome is among the held-out objects ranked likeliest."""

    def points(bins: ScoreBins) -> tuple[np.ndarray, np.ndarray]:
        objects, hits = np.cumsum(bins.objects[::-1]), np.cumsum(bins.hits[::-1])
        return objects / objects[-1], hits / objects * (objects[-1] / max(hits[-1], 1))

    ax = _curves(analysis, ax, points)
    ax.axhline(1, color=GREY, linestyle="--", linewidth=0.8, zorder=0)
    ax.set(
        xlabel="share of objects, likeliest first", ylabel="lift", xlim=(0, 1.02), ylim=(0, None)
    )
    return ax


def _curves(
    analysis: Findings, ax: Axes, points: Callable[[ScoreBins], tuple[object, object]]
) -> Axes:
    every, ax = part_of(analysis, "held_out").bins, axes(ax)
    commonest = sorted(every, key=lambda bins: -sum(bins.hits))[: len(COLOURS)]
    shown = [bins for bins in every if bins in commonest]
    lines = [
        ax.plot(*points(bins), "o-", color=c, markersize=4)[0]
        for bins, c in zip(shown, COLOURS, strict=False)
    ]
    if shown and [bins.outcome for bins in shown] != [True]:
        legend(ax, lines, [label(bins.outcome) for bins in shown])
    return ax
