"""Standard scores."""

from typing import Any

import numpy as np

from gpuctx.context.context import as_context, rows_of
from gpuctx.linear.covariance import covariance_of
from gpuctx.linear.features import reciprocal
from gpuctx.linear.wide import covariance_root
from gpuctx.runtime.backend import Array, is_array
from gpuctx.runtime.fallback import falls_back
from gpuctx.summaries.moments.moments import moments


@falls_back
def standardize(data: Any) -> Array:
    """Return every row's values less their means, over their standard deviations.

    The columns are those of `covariance`. A constant one, and a missing number, become 0.
    """
    if is_array(data) and data.ndim == 1:
        return standardize(data[:, None])[:, 0]
    context = as_context(data)
    found = covariance_root(rows_of(context)) or covariance_of(moments(context, decisions=False))
    features, _, variances = found
    rows = rows_of(context.select(features.attributes))
    scales = rows.home.put(reciprocal(np.sqrt(variances)))
    return features.map_rows(rows, lambda centred: centred * scales + 0.0)
