"""Formal contexts in Burmeister's format."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError
from gpuctx.names import unique_names
from gpuctx.results.text import plural
from gpuctx.sources.formats.inputs import Input, Options, at_line, check_columns
from gpuctx.sources.formats.matrices import MatrixPart

FIRST_NAME = 5  # after B, a title, the two counts and a blank line


def open_cxt(file: Input, options: Options) -> MatrixPart:
    lines = pc.utf8_trim_whitespace(file.lines())
    head = [*lines[:FIRST_NAME].to_pylist(), *[""] * FIRST_NAME]
    if head[0] != "B":
        raise at_line(0, f"a .cxt file starts with 'B', not {head[0][:60]!r}")
    for at, counted in (2, "objects"), (3, "attributes"):
        if not re.fullmatch("[0-9]{1,18}", head[at]):
            raise at_line(at, f"the number of {counted} belongs here, not {head[at][:60]!r}")
    if head[4]:
        raise at_line(4, f"a blank line belongs after the counts, not {head[4][:60]!r}")
    length, width = int(head[2]), int(head[3])
    if not length:
        raise InputError("the table has no rows")
    check_columns(width)

    top = FIRST_NAME + length + width
    claim = f"the counts give {plural(length, 'object')} and {plural(width, 'attribute')}"
    used = np.flatnonzero(pc.not_equal(lines, "").to_numpy(zero_copy_only=False))
    places = used[used >= min(top, len(lines))] if width else np.zeros(0, int)
    rows = lines.take(places)
    sizes = pc.binary_length(rows).to_numpy()
    crosses = pc.match_substring_regex(rows, r"^[Xx.]*$").to_numpy(zero_copy_only=False)
    if len(wrong := np.flatnonzero((sizes != width) | ~crosses)):
        found = rows[wrong[0]].as_py()[:60]
        raise at_line(
            places[wrong[0]], f"{claim}, so {width:,} of 'X' or '.' belong here, not {found!r}"
        )
    if len(rows) > length or (not width and used[-1] >= top):
        raise at_line(places[length] if width else used[-1], f"{claim}, but the file goes on")
    if len(rows) < (length if width else 0) or len(lines) < top:
        raise at_line(
            used[-1], f"{claim}, but the file ends after {plural(len(rows), 'row')} of crosses"
        )
    cells = np.frombuffer(b"".join(rows.cast(pa.large_binary()).to_pylist()), np.uint8)
    names = lines[FIRST_NAME + length : top].to_pylist()
    matrix = (cells != ord(".")).reshape(length, width)
    return MatrixPart(file, matrix, unique_names(names), lines[FIRST_NAME : FIRST_NAME + length])
