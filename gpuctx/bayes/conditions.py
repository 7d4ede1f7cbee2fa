"""Classes written out as conditions, such as `odor = f & ring_type = l`."""

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.context.keys import Keys

EVERY_OBJECT = "(every object)"


def conditions(keys: Keys) -> pa.Array:
    if not keys.names:
        return pa.repeat(_text(EVERY_OBJECT), len(keys))
    parts = [
        clauses(_text(name), levels.text(keys.codes(at)))
        for at, (name, levels) in enumerate(zip(keys.names, keys.levels, strict=True))
    ]
    return pc.binary_join_element_wise(*parts, _text(" & "))


def clauses(names: pa.Array | pa.Scalar, values: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(names, values, _text(" = "))


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())
