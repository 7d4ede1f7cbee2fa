"""Tables with more columns than rows, which are held whole instead of as moments."""

from dataclasses import replace

import numpy as np

from gpuctx.context.rows import Rows
from gpuctx.defaults import KEPT_LEVELS
from gpuctx.encoding.columns import names_of, select_columns
from gpuctx.linear.features import Features
from gpuctx.names import find_names
from gpuctx.runtime.backend import Array, to_host
from gpuctx.summaries.moments.comoments import check_terms
from gpuctx.summaries.moments.products import block_means, check_finite

ALWAYS_BY_COLUMNS = 256  # up to this many columns, their own matrix is small whatever the rows


def covariance_root(rows: Rows) -> tuple[Features, Array, np.ndarray] | None:
    """Return the columns, a matrix Y whose YᵀY is their covariance, and their variances.

    Return None unless the columns outnumber the rows.
    """
    most = sum(len(g.names) * (KEPT_LEVELS + 1 if g.nominal else 1) for g in rows.attributes)
    if most <= ALWAYS_BY_COLUMNS or most <= (fewest := max(rows.length, ALWAYS_BY_COLUMNS)):
        return None
    if rows.stream is not None:  # so short a table is most often one batch
        if (first := next(rows.in_memory())).length < rows.length:
            return None
        rows = first
    block = replace(rows.block(0, rows.length, rows.kernels()), decisions=())
    if block.is_empty:
        return None
    with np.errstate(all="ignore"):
        features = Features.of(block_means(block))
    if len(features.columns) <= fewest:
        return None
    measured = find_names(features.attributes, names_of(block.attributes), "attribute")
    block = replace(block, attributes=select_columns(block.attributes, measured))
    check_terms(block.length)
    place = block.place
    xp = place.xp
    matrix = xp.concat([place.put(values) for (values,), _ in features.centred(block)])
    if block.weights is not None:
        matrix *= xp.sqrt(xp.astype(block.kept(block.weights), xp.float64))[:, None]
    matrix /= (features.count - 1) ** 0.5
    with np.errstate(all="ignore"):
        variances = to_host(xp.sum(matrix * matrix, axis=0))
    check_finite(features.owners, variances)
    return features, matrix, variances
