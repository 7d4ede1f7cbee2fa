"""Warning of labels that differ only in case, which may or may not be meant to."""

import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import listing
from gpuctx.values.cells import is_text

MOST_LABELS = 2**16  # more are names or free text, not categories


def alike_but_for_case(labels: pa.Array) -> list[str]:
    """Return, among distinct labels, those that another differs from only in case."""
    if not is_text(labels.type) or len(labels) > MOST_LABELS:
        return []
    folded = pc.utf8_lower(labels := labels.drop_null()).dictionary_encode()
    if len(folded.dictionary) == len(labels):
        return []
    codes = folded.indices.to_numpy()
    return sorted(
        labels.filter(np.bincount(codes)[codes] > 1).to_pylist(), key=lambda w: (w.lower(), w)
    )


def warn_of_case(name: str, labels: pa.Array) -> None:
    if alike := alike_but_for_case(labels):
        warnings.warn(
            f"column {name!r} has labels that differ only in case, and are kept apart: "
            f"{listing(map(repr, alike), 8)}",
            stacklevel=3,
        )
