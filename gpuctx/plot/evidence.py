"""Plots of importance and of evidence."""

from typing import Any

import numpy as np

from gpuctx.plot.style import AS_TYPED, BLUE, GREY, ORANGE, Axes, axes, part_of, ratio_axis
from gpuctx.results.table import Table
from gpuctx.results.text import label, shortened

BAND = "#f1f3f5"


def importance(source: Any, ax: Axes = None, *, top: int = 15) -> Axes:
    """Draw the largest gains as bars, from an analysis or a table of `importance`."""
    table, ax = part_of(source, "importance", Table).largest("gain", top), axes(ax)
    names, gains = table["attribute"].tolist(), np.nan_to_num(table.on_host("gain"))
    selected = getattr(source, "selected", names)
    bars = ax.barh(range(len(names)), gains, color=[BLUE if n in selected else GREY for n in names])
    ax.bar_label(bars, [f"{gain:.3f}" for gain in gains], padding=3, fontsize="small")
    ax.locator_params("x", nbins=5)
    ax.set_yticks(range(len(names)), [shortened(name, 26) for name in names], **AS_TYPED)
    ax.set(
        xlabel="gain",
        xlim=(0, 1.18 * max(gains.max(initial=0), 0.01)),
        ylim=(max(len(names), 1) - 0.4, -0.6),
    )
    return ax


def forest(source: Any, ax: Axes = None, *, top: int = 12) -> Axes:
    """Draw LS with its interval for the most informative rows of a table of evidence or rules.

    Of an analysis, it draws the attribute values.
    """
    table, ax = part_of(source, "attribute_evidence", Table).largest("information", top), axes(ax)
    ratios, lows, highs = (table.on_host(name) for name in ("ls", "ls_low", "ls_high"))
    placed = ratio_axis(ax, "x", np.concatenate([ratios, lows, highs]))
    order = np.argsort(-ratios, kind="stable")
    rows, colours = np.argsort(order), np.where(ratios > 1, ORANGE, BLUE).tolist()
    ax.hlines(rows, placed(lows), placed(highs), colours, linewidth=2)
    ax.scatter(placed(ratios), rows, 28, colours, zorder=3)
    outcomes = [label(outcome) for outcome in table["outcome"].tolist()]
    for row, condition, outcome in zip(rows, table["condition"], outcomes, strict=True):
        then = "" if set(outcomes) == {"true"} else f" → {shortened(outcome, 18)}"
        band = "white" if row % 2 else BAND  # which ties a label to its interval
        ax.axhspan(row - 0.72, row + 0.28, color=band, linewidth=0, zorder=-1)
        backing = {"facecolor": band, "edgecolor": "none", "pad": 0.5}
        ax.text(
            0.005,
            row - 0.2,
            shortened(condition, 72 - len(then)) + then,
            va="bottom",
            fontsize="small",
            transform=ax.get_yaxis_transform(),
            bbox=backing,
            in_layout=False,
            **AS_TYPED,
        )
    ax.spines["left"].set_visible(False)
    ax.set(xlabel="LS, with its interval", yticks=[], ylim=(len(rows) - 0.5, -0.9))
    return ax


def ls_ln(source: Any, ax: Axes = None, *, top: int = 500) -> Axes:
    """Draw LS against LN, larger for more objects. It takes what `forest` does."""
    table, ax = part_of(source, "attribute_evidence", Table).largest("information", top), axes(ax)
    ls, ln, support = (table.on_host(name) for name in ("ls", "ln", "support"))
    sizes, colours = 8 + 110 * support / support.max(initial=1), np.where(ls > 1, ORANGE, BLUE)
    across, up = ratio_axis(ax, "x", ls), ratio_axis(ax, "y", ln)
    ax.scatter(across(ls), up(ln), sizes, colours.tolist(), alpha=0.55, linewidths=0)
    ax.set(xlabel="LS: the effect of its presence", ylabel="LN: the effect of its absence")
    return ax
