"""Baskets, one to a line: FIMI's numbers, or names with a separator."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.sources.formats.dialect import SEPARATORS
from gpuctx.sources.formats.inputs import Input, Options, at_line, check_columns
from gpuctx.sources.formats.matrices import MatrixPart
from gpuctx.values.cells import tidy_text


def open_baskets(files: Sequence[Input], options: Options) -> MatrixPart:
    """Return a sparse matrix, with a column for each item of any file. Blank lines are skipped."""
    from scipy import sparse

    parts = []
    for file in files:
        with file.blamed():
            parts.append(_items(file.lines()[1 if options.header else 0 :], options.separator))
    baskets = pa.concat_arrays(parts)
    cells = baskets.flatten().dictionary_encode()
    tidy = tidy_text(cells.dictionary, [""])
    with files[0].blamed():
        check_columns(len(distinct := pc.unique(tidy).drop_null()))
    names = sorted(distinct.to_pylist())
    if all(map(str.isdecimal, names)):
        names.sort(key=len)
    columns = pc.index_in(tidy, pa.array(names, tidy.type)).fill_null(-1).to_numpy()[cells.indices]
    lines = pc.list_parent_indices(baskets).to_numpy()[columns >= 0]
    starts = np.append(np.flatnonzero(np.diff(lines, prepend=-1)), len(lines))
    stored = np.ones(len(lines), bool), columns[columns >= 0], starts
    matrix = sparse.csr_array(stored, shape=(len(starts) - 1, len(names)))
    note = "Each line is one item; if spaces part them, pass --separator ' '."
    return MatrixPart(
        files[0], matrix, names, notes=(note,) if len(lines) == len(starts) - 1 else ()
    )


def _items(lines: pa.Array, separator: str | None) -> pa.Array:
    if separator is None:
        if not pc.match_substring_regex(lines, r"[^\d \t]").true_count:
            return pc.ascii_split_whitespace(lines)
        separator = max(SEPARATORS, key=lambda mark: pc.match_substring(lines, mark).true_count)
    if not pc.match_substring(lines, '"').true_count:
        return pc.split_pattern(lines, separator)
    mark = re.escape(separator)
    item = rf'(?: *"((?:[^"]|"")*)" *|( *[^"{mark} ][^{mark}]*| *))'
    is_whole = pc.match_substring_regex(lines, f"^{item}({mark}{item})*$")
    if (wrong := pc.index(is_whole, False).as_py()) >= 0:
        raise at_line(wrong, "a quote opens and is not closed at the end of an item")
    apart = pc.replace_substring_regex(lines, f"{item}(?:{mark}|$)", "\\1\\2\n")
    return pc.split_pattern(pc.replace_substring(apart, '""', '"'), "\n")
