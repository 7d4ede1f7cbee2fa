"""Classes written out as conditions, such as `odor = f & ring_type = l`."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.encoding.keys import Keys

EVERY_OBJECT = "(every object)"
AND = " & "


def conditions(keys: Keys, shown: Mapping[int, np.ndarray]) -> pa.Array:
    """Write each key's values. A column in `shown` is written only in the rows of its mask."""
    if not keys.names:
        return pa.repeat(_text(EVERY_OBJECT), len(keys))
    parts = []
    for at, (name, levels) in enumerate(zip(keys.names, keys.levels, strict=True)):
        part = clauses(_text(AND + name if at or shown else name), levels.text(keys.codes(at)))
        parts.append(pc.if_else(shown[at], part, _text("")) if at in shown else part)
    joined = pc.binary_join_element_wise(*parts, _text(""))
    if not shown:
        return joined
    joined = pc.utf8_slice_codeunits(joined, len(AND))
    return pc.if_else(pc.equal(joined, ""), _text(EVERY_OBJECT), joined)


def clauses(names: pa.Array | pa.Scalar, values: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(names, values, _text(" = "))


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())
