"""New rows for something fitted: columns are matched by name, and values by value."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.backend import Array, is_array, place_of
from gpuctx.context.columns import CutColumn
from gpuctx.context.context import Context, as_context, rows_of, with_cuts
from gpuctx.context.keys import Keys
from gpuctx.context.levels import Levels, is_text, unite
from gpuctx.context.rows import Rows
from gpuctx.errors import InputError, listing
from gpuctx.text import plural


def new_rows(
    data: Any,
    attributes: Sequence[str],
    given_width: int | None,
    needed: Sequence[str],
    cuts: Mapping[str, Sequence[float]],
    purpose: str,
) -> Rows:
    """Return the needed columns of new data, cut as before. Every row counts once.

    An array holds either the fitted `attributes`, or all the columns that they were taken from.
    """
    is_matrix = is_array(data) and data.ndim == 2
    if is_matrix or (isinstance(data, list | tuple) and data and hasattr(data[0], "__len__")):
        width = data.shape[1] if is_matrix else len(data[0])
        if width == len(attributes):
            data = Context(data, names=attributes)
        elif width != given_width:
            columns = plural(len(attributes), "column")
            raise InputError(f"the array to {purpose} must have {columns}, not {width:,}")
    elif isinstance(data, Mapping) or hasattr(data, "columns"):
        names = data if isinstance(data, Mapping) else getattr(data, "column_names", data.columns)
        data = Context(data, ignore=sorted(set(map(str, names)) - {*needed, ""}))
    context = as_context(data)
    if lacking := sorted(set(needed) - set(context.attributes)):
        raise InputError(f"the rows to {purpose} lack these columns: {listing(lacking)}")
    context = context.select(needed)
    # A column that is all gaps may have been read as text.
    groups = rows_of(context).attributes
    labels = {n for g in groups if g.nominal and not isinstance(g, CutColumn) for n in g.names}
    rows = rows_of(with_cuts(context, {n: cuts[n] for n in cuts if n not in labels}))
    return replace(rows, decisions=(), weights=None, place=rows.home)


def matched_levels(name: str, fitted: Levels, levels: Levels) -> np.ndarray:
    """Return the fitted code of each level, or `len(fitted)` if it was never seen."""
    known, given = fitted.values, levels.values
    if given.null_count < len(given) and known.null_count < len(known):
        if fitted.cuts != levels.cuts:
            held, holds = (
                ("numbers", "labels") if fitted.cuts is not None else ("labels", "intervals")
            )
            raise InputError(f"column {name!r} held {held}, but now holds {holds}")
        if is_text(known.type) and not is_text(given.type):  # a few codes, read as numbers
            given = given.cast(known.type)
        elif fitted.nominal and is_text(given.type):
            known = known.cast(given.type)
        elif {known.type, given.type} == {pa.float32(), pa.float64()}:
            known, given = known.cast(pa.float32()), given.cast(pa.float32())
    union, (old, new) = unite(name, [Levels(known), Levels(given)])
    codes = np.full(len(union), len(fitted))
    codes[slice(len(fitted)) if old is None else old] = np.arange(len(fitted))
    return codes[: len(levels)] if new is None else codes[new]


def matched_codes(keys: Keys, name: str, fitted: Levels) -> Array:
    """Return a column's values as codes of the fitted levels."""
    column, place = keys.names.index(name), place_of(keys.words)
    recode = place.put(matched_levels(name, fitted, keys.levels[column]))
    return place.xp.take(recode, keys.codes(column))
