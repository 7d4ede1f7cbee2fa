"""Finding the margins of a table of frequencies: levels, such as Total, that add up the others."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.runtime.cluster import compute_all
from gpuctx.sources.formats.footer import FEWEST_SUMS, TOTAL, numbers_in
from gpuctx.sources.formats.tables import TablePart, rows_among
from gpuctx.values.cells import entries, holds_text
from gpuctx.values.kinds import matching

MARGIN = rf"\s*(all|{TOTAL.pattern})\s*"
MOST_GROUPS = 1000  # a column with more values is not broken down by

Sums: TypeAlias = collections.Counter[tuple[str, str, str | None, bool]]
"""Weights by a column with marks, another column, its value, and whether a row is marked."""


def margins_of(
    parts: Sequence[TablePart], names: Sequence[str], weights: str, decimal: str, client: Any
) -> dict[str, list[str]]:
    """Return the cells that mark a margin, in those of some columns that have one.

    Its weights are the sums of the other levels', for each value of some other column. Once the
    parts are known to have some margins, one sum is enough, as for a grand total.
    """

    def each(function: Callable[[Any], Any]) -> Iterable[Any]:
        if client is None:
            return map(function, parts)
        return compute_all(client, [part.task(function, names) for part in parts], "Reading")

    text = [name for name in names if holds_text(parts[0].common.field(name).type)]
    marks: dict[str, list[str]] = {}
    for name, cell in sorted(set().union(*each(functools.partial(_marks, text)))) if text else ():
        marks.setdefault(name, []).append(cell)
    sums: Sums = collections.Counter()
    for own in each(functools.partial(_sums, marks, names, weights, decimal)) if marks else ():
        sums.update(own)
    agree: dict[tuple[str, str], list[bool]] = {}
    other_levels = collections.Counter[str]()
    for (name, by, value, is_marked), total in sums.items():
        other_levels[name] += by == name and total > 0 and not is_marked
        if is_marked and total and (others := sums[name, by, value, False]):
            agree.setdefault((name, by), []).append(total == others)
    fewest = 1 if parts[0].margins else FEWEST_SUMS
    found = (name for (name, _), own in agree.items() if len(own) >= fewest and all(own))
    return {name: marks[name] for name in found if other_levels[name] != 1}


def _marks(names: Sequence[str], part: TablePart) -> set[tuple[str, str]]:
    columns = ((name, entries(table[name])) for table in part.tables(names) for name in names)
    found = ((name, pc.unique(text.filter(matching(text, MARGIN)))) for name, text in columns)
    return {(name, cell) for name, cells in found for cell in cells.to_pylist()}


def _sums(
    marks: Mapping[str, list[str]],
    names: Sequence[str],
    weights: str,
    decimal: str,
    part: TablePart,
) -> Sums:
    sums: Sums = collections.Counter()
    for table in part.tables([*names, weights]):
        counts = numbers_in(table[weights], decimal)
        for name in marks:
            is_marked = rows_among(table[name], marks[name]).to_numpy()
            for marked in False, True:
                sums[name, "", None, marked] += counts[is_marked == marked].sum()  # by no column
            for by in names:
                text = pc.utf8_trim_whitespace(table[by].cast(pa.large_string()).combine_chunks())
                groups = pc.utf8_lower(text).dictionary_encode("encode")
                if (size := len(groups.dictionary)) <= MOST_GROUPS:
                    codes, values = groups.indices.to_numpy(), groups.dictionary.to_pylist()
                    totals = np.bincount(2 * codes + is_marked, counts, 2 * size)
                    keys = itertools.product([name], [by], values, (False, True))
                    sums.update(dict(zip(keys, totals.tolist(), strict=True)))
    return sums
