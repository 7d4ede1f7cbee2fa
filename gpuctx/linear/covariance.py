"""Covariance and correlation matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuctx.linear.features import Features
from gpuctx.runtime.backend import Array, place_of, to_host
from gpuctx.runtime.fallback import falls_back
from gpuctx.summaries.moments.moments import Moments, moments
from gpuctx.summaries.moments.products import check_finite


@dataclass(frozen=True, eq=False)
class NamedMatrix:
    """A symmetric matrix over the columns of a table, and their means."""

    matrix: Array
    columns: tuple[str, ...]
    means: Array
    notes: tuple[str, ...]


def covariance_of(summary: Moments, decisions: bool = False) -> tuple[Features, Array, np.ndarray]:
    """Return the attributes' columns, their covariance matrix, and its diagonal on the host."""
    features = Features.of(summary.comoments, decisions)
    with np.errstate(all="ignore"):
        comoments = summary.comoments.refilled(features.moves)
        matrix = features.from_terms(features.from_terms(comoments).T)
        matrix = (matrix + matrix.T) / (2 * (summary.count - 1))
    variances = to_host(place_of(matrix).xp.linalg.diagonal(matrix))
    check_finite(features.owners, variances)
    return features, matrix, variances.clip(0)


@falls_back
def covariance(data: Any) -> NamedMatrix:
    """Return the attributes' covariances, which divide by N − 1.

    `data` is a context, or whatever a context takes. A nominal attribute gives an indicator
    column for each level, and a missing number counts as its column's mean.
    """
    summary = moments(data, decisions=False)
    features, matrix, _ = covariance_of(summary)
    return _named(matrix, features, summary)


@falls_back
def correlation(data: Any) -> NamedMatrix:
    """Return Pearson's correlations of the columns of `covariance`: NaN for a constant one."""
    summary = moments(data, decisions=False)
    features, matrix, variances = covariance_of(summary)
    place = place_of(matrix)
    xp, deviations = place.xp, place.put(np.sqrt(np.where(variances > 0, variances, np.nan)))
    matrix = xp.clip(matrix / (deviations[:, None] * deviations[None, :]), -1.0, 1.0)
    positions = place.arange(len(variances))
    matrix = xp.where(positions[:, None] == positions[None, :], deviations / deviations, matrix)
    return _named(matrix, features, summary)


def _named(matrix: Array, features: Features, summary: Moments) -> NamedMatrix:
    means = summary.home.put(features.origin + features.offsets)
    return NamedMatrix(summary.home.put(matrix), features.columns, means, features.notes)
