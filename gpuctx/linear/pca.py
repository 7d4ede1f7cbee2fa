"""Principal component analysis."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuctx.context.context import Context, as_context, in_fewer_passes, rows_of
from gpuctx.context.new_rows import Origin
from gpuctx.context.rows import Rows
from gpuctx.encoding.keys import Keys
from gpuctx.errors import InputError
from gpuctx.linear.covariance import covariance_of
from gpuctx.linear.features import Features, reciprocal
from gpuctx.linear.wide import covariance_root
from gpuctx.results.text import grid, plural
from gpuctx.runtime.backend import Array, Place, is_array, place_of, to_host
from gpuctx.runtime.fallback import falls_back
from gpuctx.summaries.moments.moments import Moments, moments

SIGN_TIE = 1e-8  # entries this close in size, as a share, are tied


@dataclass(frozen=True, eq=False, repr=False)
class PCA:
    """Principal components, largest first. Each row of `components` is one, over `columns`."""

    variances: Array
    variance_ratios: Array
    components: Array
    rank: int
    """The number of directions with any variance, whether or not all are kept."""
    _features: Features
    _scales: np.ndarray
    _origin: Origin

    @property
    def columns(self) -> tuple[str, ...]:
        return self._features.columns

    @property
    def owners(self) -> tuple[str, ...]:
        """The attribute of each column."""
        return self._features.owners

    @property
    def notes(self) -> tuple[str, ...]:
        return self._features.notes

    @property
    def loadings(self) -> Array:
        """The components, each times its standard deviation."""
        return self.components * place_of(self.variances).xp.sqrt(self.variances)[:, None]

    @falls_back
    def transform(self, data: Any, whiten: bool = False) -> Array:
        """Return the scores of every row. Whitened scores have variance 1, or are 0 if null.

        Columns are matched by name, or by position in an array with one for each attribute.
        """
        rows = self._rows_to_score(data)
        factors = to_host(self.components).T * self._scales[:, None]
        if whiten:
            factors = factors * reciprocal(np.sqrt(to_host(self.variances)))
        projection = rows.home.put(factors)
        return self._features.map_rows(rows, lambda centred: centred @ projection)

    def scores_of(self, keys: Keys, components: int) -> np.ndarray:
        """Return the first scores of rows on the host that are already packed."""
        factors = to_host(self.components[: min(components, self.components.shape[0]), :]).T
        return np.asarray(self._features.centred_keys(keys) * self._scales @ factors)

    @falls_back
    def inverse_transform(self, scores: Array, whiten: bool = False) -> Array:
        """Return the values of `columns` that scores stand for."""
        scores = scores if is_array(scores) else np.asarray(scores)
        place, kept = place_of(scores), self.variances.shape[0]
        if scores.ndim != 2 or scores.shape[1] != kept:
            raise InputError(f"scores must have shape (rows, {kept}), not {tuple(scores.shape)}")
        factors = to_host(self.components) * reciprocal(self._scales)
        if whiten:
            factors = factors * np.sqrt(to_host(self.variances))[:, None]
        centred = place.xp.astype(scores, place.xp.float64) @ place.put(factors)
        return centred + place.put(self._features.offsets) + place.put(self._features.origin)

    def _rows_to_score(self, data: Any) -> Rows:
        fitted = {name: found.levels.cuts for name, found in self._features.nominal.items()}
        cuts = {name: points for name, points in fitted.items() if points is not None}
        needed = self._features.attributes
        return self._origin.new_rows(data, needed, cuts, "transform")

    def __repr__(self) -> str:
        variances, ratios = to_host(self.variances)[:10], to_host(self.variance_ratios)[:10]
        lines = zip(range(1, 11), variances.tolist(), ratios.tolist(), strict=False)
        kept, columns = plural(self.variances.shape[0], "component"), len(self.columns)
        title = f"PCA: {kept} of {plural(columns, 'column')}, rank {self.rank:,}"
        return f"{title}\n{grid(['component', 'variance', 'share'], lines)}"


@falls_back
def pca(data: Any, components: int | float | None = None, *, standardize: bool = True) -> PCA:
    """Return the principal components of a context's attributes, or of whatever a context takes.

    Args:
        components: How many to keep, or the share of the variance (a float up to 1) that they
            must explain. By default, one for each column or for each row, whichever is fewer.
        standardize: Whether to give each attribute variance 1 first.
    """
    check_components(components)
    if isinstance(data, Moments):
        return _by_columns(data, components, standardize)

    def of(context: Context) -> PCA:
        if (wide := covariance_root(rows := rows_of(context))) is None:
            return _by_columns(moments(context, decisions=False), components, standardize)
        return _finished(*_by_rows(*wide, standardize), components, rows.home, context.attributes)

    context = as_context(data)
    return replace(in_fewer_passes(context, of), _origin=Origin.of(context))


def _by_columns(summary: Moments, components: int | float | None, standardize: bool) -> PCA:
    features, covariance, variances = covariance_of(summary)
    scales = features.standard_scales(variances) if standardize else np.ones(len(variances))
    place = place_of(covariance)
    if standardize:
        factors = place.put(scales)
        covariance = covariance * factors[:, None] * factors[None, :]

    eigenvalues, eigenvectors = place.xp.linalg.eigh(covariance)

    spectrum = spectrum_of(eigenvalues, len(scales))[: features.count]
    directions = place.xp.flip(eigenvectors, axis=1).T
    attributes = summary.comoments.attributes
    return _finished(features, scales, spectrum, directions, components, summary.home, attributes)


def _by_rows(
    features: Features, matrix: Array, variances: np.ndarray, standardize: bool
) -> tuple[Features, np.ndarray, np.ndarray, Array]:
    """Find the components from the rows' Gram matrix, which has the same non-zero eigenvalues."""
    place = place_of(matrix)
    xp = place.xp
    scales = features.standard_scales(variances) if standardize else np.ones(len(variances))
    matrix *= place.put(scales)

    eigenvalues, eigenvectors = xp.linalg.eigh(matrix @ matrix.T)

    spectrum = spectrum_of(eigenvalues, matrix.shape[0])
    spanning = matrix.T @ (xp.flip(eigenvectors, axis=1) * place.put(reciprocal(np.sqrt(spectrum))))
    # QR fills in the null directions, and mends what rounding took from the small ones.
    return features, scales, spectrum, xp.linalg.qr(spanning)[0].T


def spectrum_of(eigenvalues: Array, size: int) -> np.ndarray:
    """Return eigenvalues largest first, with 0 for those that rounding alone could give."""
    values = to_host(eigenvalues)[::-1]
    noise = values[0] * 4 * max(size, 32) * np.finfo(np.float64).eps
    return np.where(values > max(noise, 0.0), values, 0.0)


def _finished(
    features: Features,
    scales: np.ndarray,
    spectrum: np.ndarray,
    directions: Array,
    components: int | float | None,
    home: Place,
    attributes: tuple[str, ...],
) -> PCA:
    rank = int(np.count_nonzero(spectrum))
    ratios = spectrum / spectrum.sum() if rank else np.full(len(spectrum), np.nan)
    kept = components_kept(spectrum, components)
    variances, ratios = home.put(spectrum[:kept]), home.put(ratios[:kept])
    signed = home.put(_with_largest_entry_positive(directions[:kept, :]))
    return PCA(variances, ratios, signed, rank, features, scales, Origin(attributes))


def components_kept(spectrum: np.ndarray, components: int | float | None) -> int:
    if components is None:
        return len(spectrum)
    if not isinstance(components, numbers.Integral):
        wanted = (components - 1e-12) * spectrum.sum()
        return min(
            int(np.count_nonzero(spectrum)), int(np.searchsorted(spectrum.cumsum(), wanted)) + 1
        )
    if int(components) > len(spectrum):
        raise InputError(f"there are only {plural(len(spectrum), 'component')}, not {components:,}")
    return int(components)


def _with_largest_entry_positive(directions: Array) -> Array:
    xp = place_of(directions).xp
    if not directions.shape[0]:
        return directions
    sizes = xp.abs(directions)
    largest = sizes >= xp.max(sizes, axis=1, keepdims=True) * (1 - SIGN_TIE)
    earliest = xp.argmax(xp.astype(largest, xp.int8), axis=1, keepdims=True)
    return directions * xp.sign(xp.take_along_axis(directions, earliest, axis=1)) + 0.0


def check_components(components: Any) -> None:
    is_count = isinstance(components, numbers.Integral) and int(components) >= 1
    is_share = isinstance(components, numbers.Real) and 0 < float(components) <= 1
    if isinstance(components, bool) or not (components is None or is_count or is_share):
        raise InputError(
            f"components must be a count from 1, or a share above 0 and up to 1, not {components!r}"
        )
