"""The correlation of two series at a range of lags."""

import numbers
from typing import Any

import numpy as np

from gpuctx.context.context import Context, rows_of
from gpuctx.errors import InputError
from gpuctx.linear.covariance import covariance_of
from gpuctx.results.table import Table
from gpuctx.runtime.backend import Array, Place, to_host
from gpuctx.runtime.fallback import falls_back
from gpuctx.summaries.moments.moments import moments

MOST_DIRECT_LAGS = 100


@falls_back
def lagged_correlation(x: Any, y: Any, max_lag: int) -> Table:
    """Return a row for each lag τ from −`max_lag` to `max_lag`, pairing x[k] with y[k + τ].

    Each column sums over k and divides by N: `product_mean` the products, `covariance` the same
    about the means, and `correlation` that over both standard deviations. A gap counts as the mean.
    """
    context = Context({"x": x, "y": y})
    rows, length = rows_of(context), context.shape[0]
    if isinstance(max_lag, bool) or not isinstance(max_lag, numbers.Integral) or max_lag < 0:
        raise InputError(f"max_lag must be a whole number, 0 or more, not {max_lag!r}")
    if max_lag >= length:
        raise InputError(f"a lag of {max_lag:,} leaves nothing of a series of {length:,}; use less")
    max_lag = int(max_lag)
    if any(series.nominal for series in rows.attributes):
        raise InputError("x and y must hold numbers, not labels")
    features, _, variances = covariance_of(moments(context))
    centred = features.map_rows(rows, lambda values: values)
    first, second, lags = centred[:, 0], centred[:, 1], np.arange(-max_lag, max_lag + 1)
    covariance = _lagged_sums(first, second, lags, rows.home) / length

    # Σ (a + x̄)(b + ȳ) over the overlap, from the centred sums, so that no digits are lost.
    x_mean, y_mean = features.origin + features.offsets
    ends = _overlap_sums(first, lags, rows.home), _overlap_sums(second, -lags, rows.home)
    shifts = y_mean * ends[0] + x_mean * ends[1] + x_mean * y_mean * (length - abs(lags))
    deviations = np.sqrt(variances).prod() * (length - 1) / length
    columns = {
        "lag": lags,
        "product_mean": covariance + shifts / length,
        "covariance": covariance,
        "correlation": (covariance / (deviations or np.nan)).clip(-1, 1),
    }
    return Table.of(columns, rows.home, features.notes)


def _lagged_sums(x: Array, y: Array, lags: np.ndarray, place: Place) -> np.ndarray:
    xp, length = place.xp, x.shape[0]
    if len(lags) > MOST_DIRECT_LAGS:
        size = 1 << (length + len(lags)).bit_length()
        spectrum = xp.conj(xp.fft.rfft(x, n=size)) * xp.fft.rfft(y, n=size)
        return to_host(xp.take(xp.fft.irfft(spectrum, n=size), place.put(lags % size)))
    x, y = xp.asarray(x, copy=True), xp.asarray(y, copy=True)  # contiguous, for speed
    starts = [(max(0, -lag), max(0, lag), length - abs(lag)) for lag in lags.tolist()]
    return to_host(xp.stack([x[i : i + n] @ y[j : j + n] for i, j, n in starts]))


def _overlap_sums(values: Array, lags: np.ndarray, place: Place) -> np.ndarray:
    """Return the sum without the last τ values, or for a negative τ without the first."""
    most, length = int(lags.max()), values.shape[0]
    first, last = to_host(values[:most]), to_host(values[length - most :])[::-1]
    without = np.concatenate([first.cumsum()[::-1], [0], last.cumsum()])
    return np.asarray(float(place.xp.sum(values)) - without[lags + most])
