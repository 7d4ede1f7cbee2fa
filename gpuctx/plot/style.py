"""What the plots share. Matplotlib is imported only when one is drawn."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from gpuctx.analysis.findings import Findings
from gpuctx.errors import InputError
from gpuctx.results.text import shortened

Axes: TypeAlias = Any

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#8a8f98"
COLOURS = BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"
AS_TYPED = {"parse_math": False, "usetex": False}  # so that $x_$ in a name is not a formula


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def part_of(source: Any, name: str, *kinds: type) -> Any:
    """Return an analysis's result of this name, or the source itself if it is of such a kind."""
    if isinstance(source, kinds):
        return source
    if not isinstance(source, Findings):
        wanted = " or a ".join(["the result of analyze", *(kind.__name__ for kind in kinds)])
        raise InputError(f"this plot takes {wanted}, not {type(source).__name__}")
    if (found := getattr(source, name)) is None:
        raise InputError(f"this analysis has no {name.replace('_', ' ')} to plot")
    return found


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Put a legend below the axes, where it hides nothing."""
    texts = [shortened(text, 22) for text in labels]
    columns = max(1, min(4, 52 // (max(map(len, texts)) + 6)))
    box = ax.legend(
        handles,
        texts,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.17),
        ncols=columns,
        frameon=False,
    )
    for text in box.get_texts():
        text.update(AS_TYPED)


def ratio_axis(ax: Axes, name: str, ratios: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Make the x or y axis logarithmic, with 0 and ∞ past its ends. Return where ratios go."""
    finite = np.append(ratios[np.isfinite(ratios) & (ratios > 0)], [0.5, 2])
    low, high = math.log10(finite.min()), math.log10(finite.max())
    margin = 0.09 * (high - low)
    zero, infinity = 10 ** (low - 1.5 * margin), 10 ** (high + 1.5 * margin)
    step = math.ceil((high - low) / 6)
    factors = (1, 2, 5) if high - low < 2.2 else (1,)
    ticks = [
        f * 10.0**power
        for power in range(math.floor(low), math.ceil(high) + 1)
        if not power % step
        for f in factors
    ]
    ticks = [tick for tick in ticks if finite.min() <= tick <= finite.max()]
    ax.set(
        **{
            f"{name}scale": "log",
            f"{name}lim": (zero / 10 ** (margin / 2), infinity * 10 ** (margin / 2)),
        }
    )
    axis, line = (ax.xaxis, ax.axvline) if name == "x" else (ax.yaxis, ax.axhline)
    axis.set_ticks([zero, *ticks, infinity], ["0", *(f"{tick:g}" for tick in ticks), "∞"])
    axis.set_ticks([], minor=True)
    line(1, color=GREY, linewidth=0.8, zorder=0)
    for edge in low - 0.7 * margin, high + 0.7 * margin:
        line(10**edge, color=GREY, linewidth=0.6, linestyle=":", zorder=0)
    return lambda values: np.clip(values, zero, infinity)
