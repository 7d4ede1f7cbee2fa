"""Plots of correlations and principal components."""

import collections
from typing import Any

import numpy as np

from gpuctx.analysis.findings import Findings
from gpuctx.analysis.redundancy import HEAT_MAP_COLUMNS, most_correlated
from gpuctx.linear.covariance import NamedMatrix
from gpuctx.linear.pca import PCA
from gpuctx.plot.style import AS_TYPED, BLUE, COLOURS, GREY, ORANGE, Axes, axes, legend, part_of
from gpuctx.results.text import share, shortened
from gpuctx.runtime.backend import to_host


def correlation(source: Any, ax: Axes = None, *, top: int = HEAT_MAP_COLUMNS) -> Axes:
    """Draw the most correlated columns of an analysis, or of a `correlation`, as a heat map."""
    found, ax = part_of(source, "correlations", NamedMatrix), axes(ax)
    columns, matrix = found if isinstance(found, tuple) else (found.columns, to_host(found.matrix))
    columns, matrix = most_correlated(columns, columns, matrix, top)
    image = ax.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none", aspect="auto")
    numbers = range(len(columns))
    ax.set_yticks(
        numbers,
        [f"{shortened(n, 24)} ({at + 1})" for at, n in enumerate(columns)],
        fontsize="small",
        **AS_TYPED,
    )
    ax.set_xticks(
        numbers[:: 1 + len(columns) // 13],
        [at + 1 for at in numbers[:: 1 + len(columns) // 13]],
        fontsize="small",
    )
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.figure.colorbar(
        image, cax=ax.inset_axes([1.03, 0, 0.035, 1]), ticks=[-1, 0, 1]
    ).outline.set_visible(False)
    return ax


def scree(source: Any, ax: Axes = None, *, top: int = 30) -> Axes:
    """Draw each component's share of the variance, from an analysis or a PCA."""
    shares, ax = to_host(part_of(source, "pca", PCA).variance_ratios)[:top], axes(ax)
    numbers = np.arange(1, len(shares) + 1)
    handles = (
        ax.bar(numbers, shares, color=BLUE),
        ax.plot(numbers, shares.cumsum(), ".-", color=ORANGE)[0],
    )
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    ax.set(
        xlabel="component",
        ylabel="share of the variance",
        ylim=(0, None),
        xlim=(0.3, len(shares) + 0.7),
    )
    legend(ax, handles, ["each", "running total"])
    return ax


def biplot(analysis: Findings, ax: Axes = None, *, arrows: int = 6) -> Axes:
    """Draw a sample of the objects on the first two components, coloured by decision.

    The arrows show which way the columns that weigh most in them point.
    """
    found, (keys, decided), ax = part_of(analysis, "pca"), part_of(analysis, "examples"), axes(ax)
    scores, loadings, shares = (
        np.pad(matrix[:, :2], ((0, 0), (0, 2 - min(2, matrix.shape[1]))))
        for matrix in (
            found.scores_of(keys, 2),
            to_host(found.loadings[:2, :] if found.rank > 1 else found.loadings).T,
            to_host(found.variance_ratios)[None, :],
        )
    )
    sizes = collections.Counter(decided)
    common = [name for name in sizes if name in dict(sizes.most_common(len(COLOURS) - 1))]
    groups = np.array([common.index(name) if name in common else len(common) for name in decided])
    colours = np.array([*COLOURS[: len(common)], GREY])
    for group in np.argsort(-np.bincount(groups), kind="stable"):  # the rarest on top
        ax.scatter(*scores[groups == group].T, 12, colours[group], alpha=0.5, linewidths=0)
    if analysis.decisions:
        names = [*common, "other"][: groups.max() + 1]
        legend(ax, [ax.scatter([], [], 25, colour) for colour in colours[: len(names)]], names)
    reach = np.abs(scores).max(axis=0).clip(1e-9)
    tips = loadings * 0.8 / max((np.abs(loadings) / reach).max(), 1e-9)
    _draw_arrows(ax, found.columns, tips, reach, arrows)
    ax.set(
        xlabel=f"component 1 ({share(shares[0, 0])})", ylabel=f"component 2 ({share(shares[0, 1])})"
    )
    return ax


def _draw_arrows(
    ax: Axes, names: tuple[str, ...], tips: np.ndarray, reach: np.ndarray, most: int
) -> None:
    """Draw the longest, passing over any whose label would lie on another's."""
    drawn: list[np.ndarray] = []
    for at in np.argsort(-np.hypot(*(tips / reach).T), kind="stable")[: 10 * most]:
        spot = tips[at] / reach
        if (
            len(drawn) == most
            or not spot.any()
            or any((abs(spot - other) < [0.8, 0.2]).all() for other in drawn)
        ):
            continue
        drawn.append(spot)
        ax.annotate(
            "", tips[at], (0, 0), arrowprops={"arrowstyle": "->", "color": "#222222", "shrinkA": 0}
        )
        ax.annotate(
            shortened(names[at], 22),
            tips[at],
            (0, 4 if spot[1] >= 0 else -4),
            textcoords="offset points",
            ha="right" if spot[0] > 0.55 else "left" if spot[0] < -0.55 else "center",
            va="bottom" if spot[1] >= 0 else "top",
            fontsize="small",
            in_layout=False,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
            **AS_TYPED,
        )
        ax.update_datalim([1.15 * tips[at]])
    ax.autoscale_view()
