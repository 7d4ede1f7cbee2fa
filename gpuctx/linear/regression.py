"""The decision as a linear function of the attributes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuctx.context.context import as_context
from gpuctx.errors import InputError, listing
from gpuctx.linear.covariance import covariance_of
from gpuctx.linear.features import Features, reciprocal
from gpuctx.linear.pca import check_components, components_kept, spectrum_of
from gpuctx.runtime.backend import Array, place_of, to_host
from gpuctx.runtime.fallback import falls_back
from gpuctx.summaries.moments.comoments import MAX_LEVELS
from gpuctx.summaries.moments.moments import Moments, moments


@dataclass(frozen=True, eq=False)
class Fit:
    """`intercept + values @ coefficients`, over `columns`, estimates `target`."""

    intercept: float
    coefficients: Array
    r_squared: float
    columns: tuple[str, ...]
    target: str
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class System:
    """The covariances of the attributes' columns, which come first, and the decisions'."""

    features: Features
    covariance: Array
    variances: np.ndarray
    width: int  # of the attributes, in columns

    @classmethod
    def of(cls, summary: Moments) -> "System":
        decisions = summary.comoments.decisions
        if not decisions:
            raise InputError("a linear fit needs a decision; name one")
        if omitted := summary.comoments.omitted & set(decisions):
            raise InputError(
                f"decision {min(omitted)!r} has over {MAX_LEVELS} labels, too many to fit"
            )
        features, covariance, variances = covariance_of(summary, decisions=True)
        return cls(features, covariance, variances, features.owners.index(decisions[0]))

    def correlations(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the attributes' with each other, and with each decision column that varies."""
        scales = reciprocal(np.sqrt(self.variances))
        matrix = to_host(self.covariance) * scales[:, None] * scales
        varying = self.width + np.flatnonzero(self.variances[self.width :])
        return matrix[: self.width, : self.width], matrix[: self.width, varying]

    def columns_of(self, attributes: Sequence[str]) -> np.ndarray:
        return np.flatnonzero(np.isin(self.features.owners, attributes))


def principal_axes(matrix: Array) -> tuple[np.ndarray, np.ndarray]:
    """Return a symmetric matrix's eigenvalues, largest first, and eigenvectors, on the host."""
    values, vectors = place_of(matrix).xp.linalg.eigh(matrix)
    return spectrum_of(values, matrix.shape[0]), to_host(vectors)[:, ::-1]


@falls_back
def least_squares(context: Any, components: int | float | None = None) -> Fit:
    """Fit a numeric or two-valued decision to the attributes, through their principal components.

    Args:
        components: How many standardised components to use, or their share of the variance.
            By default all that are not null, which gives the fit of least standardised norm.
    """
    check_components(components)
    summary = moments(context if isinstance(context, Moments) else as_context(context))
    if len(decisions := summary.comoments.decisions) > 1:
        raise InputError(f"least squares takes one decision, not {listing(decisions)}; choose one")
    system = System.of(summary)
    features, width, place = system.features, system.width, place_of(system.covariance)
    if len(features.columns) - width > 2:
        raise InputError(
            f"decision {decisions[0]!r} is nominal, with three or more values, so it has no "
            "least-squares fit; make it a number or a yes-or-no, or use importance"
        )
    scales = (features.standard_scales(system.variances) * (system.variances > 0))[:width]
    factors = place.put(scales)
    spectrum, axes = principal_axes(system.covariance[:width, :width] * factors[:, None] * factors)
    inverse = reciprocal(spectrum) * (np.arange(width) < components_kept(spectrum, components))
    along = (to_host(system.covariance[:width, -1]) * scales) @ axes
    coefficients = axes @ (along * inverse) * scales

    means, total = features.origin + features.offsets, system.variances[-1]
    return Fit(
        float(means[-1] - means[:width] @ coefficients),
        summary.home.put(coefficients),
        min(1.0, float(along**2 @ inverse / total)) if total else np.nan,
        features.columns[:width],
        features.columns[-1],
        features.notes,
    )


def linear_shares(system: System) -> dict[str, float]:
    """Return Johnson's relative weights by attribute, averaged over outcomes. They sum to R²."""
    correlations, targets = system.correlations()
    spectrum, axes = principal_axes(place_of(system.covariance).put(correlations))
    root = axes * np.sqrt(spectrum) @ axes.T
    betas = axes * reciprocal(np.sqrt(spectrum)) @ (axes.T @ targets)
    shares = (root**2 @ betas**2).sum(axis=1) / (targets.shape[1] or np.nan)
    found = dict.fromkeys(system.features.owners[: system.width], 0.0)
    for owner, share in zip(system.features.owners, shares.tolist(), strict=False):
        found[owner] += share
    return found
