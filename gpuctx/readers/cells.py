"""The rules for text cells that hold for every file and every dataframe."""

import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.text import MISSING

_STORAGE_ONLY = b"gpuctx.storage_only"


def tidy_text(text: pa.Array) -> pa.Array:
    """Drop padding, use one Unicode form, and make an empty cell or `?` null."""
    text = pc.utf8_trim_whitespace(text)
    foreign = pc.invert(pc.string_is_ascii(text))
    if foreign.true_count:  # Arrow's own NFC takes letters apart in some supported releases
        composed = [unicodedata.normalize("NFC", cell) for cell in text.filter(foreign).to_pylist()]
        text = pc.replace_with_mask(text, foreign, pa.array(composed, text.type))
    missing = pc.is_in(text, pa.array(["", MISSING], text.type))
    return pc.if_else(missing, pa.scalar(None, text.type), text)


def storage_only(field: pa.Field) -> pa.Field:
    """Mark a field whose dictionary, if it has one, only saves space and has no meant order."""
    return field.with_metadata({_STORAGE_ONLY: b""})


def is_categorical(field: pa.Field) -> bool:
    """Whether a column's dictionary lists its levels in an order of the user's choosing."""
    # The dictionary of a Polars Categorical, unlike an Enum's, is in order of arrival.
    incidental = (_STORAGE_ONLY, b"_PL_CATEGORICAL")
    marked = any(key.startswith(incidental) for key in field.metadata or ())
    return pa.types.is_dictionary(field.type) and not marked
