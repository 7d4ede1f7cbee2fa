"""Finding the margins of a table of frequencies: levels, such as Total, that add up the others."""

import collections
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.sources.formats.footer import FEWEST_SUMS, TOTAL, numbers_in
from gpuctx.sources.formats.tables import TablePart, rows_among
from gpuctx.values.cells import entries, holds_text
from gpuctx.values.kinds import matching

MARGIN = rf"\s*(all|{TOTAL.pattern})\s*"
MOST_GROUPS = 1000  # a column with more values is not broken down by


def margins_of(
    parts: Sequence[TablePart], names: Sequence[str], weights: str, decimal: str
) -> dict[str, list[str]]:
    """Return the cells that mark a margin in each of some columns.

    A margin's weights are the sums of the other levels', for each value of some other column.
    """

    def tables(columns: Sequence[str]) -> Iterator[pa.Table]:
        return (table for part in parts for table in part.tables(columns))

    marks: dict[str, set[str]] = {}
    text = [name for name in names if holds_text(parts[0].common.field(name).type)]
    for table in tables(text) if text else ():
        for name in text:
            if found := (cells := entries(table[name])).filter(matching(cells, MARGIN)).to_pylist():
                marks.setdefault(name, set()).update(found)
    sums = {
        (name, by): collections.Counter[tuple[str, bool]]()
        for name in marks
        for by in names
        if by != name
    }
    levels: dict[str, set[str]] = {name: set() for name in marks}
    for table in tables([*names, weights]) if marks else ():
        counts = numbers_in(table[weights], decimal)
        for name, by in list(sums):
            is_margin = rows_among(table[name], list(marks[name])).to_numpy()
            groups = table[by].cast(pa.large_string()).combine_chunks().dictionary_encode("encode")
            if len(groups.dictionary) > MOST_GROUPS:
                del sums[name, by]
                continue
            totals = np.bincount(
                2 * groups.indices.to_numpy() + is_margin, counts, 2 * len(groups.dictionary)
            )
            cells = itertools.product(groups.dictionary.to_pylist(), (False, True))
            sums[name, by].update(dict(zip(cells, totals.tolist(), strict=True)))
        for name in marks:
            levels[name].update(pc.unique(entries(table[name]))[: len(marks[name]) + 2].to_pylist())
    return {
        name: sorted(marks[name])
        for (name, _), own in sums.items()
        if _add_up(own) and len(levels[name] - marks[name]) > 1
    }


def _add_up(sums: collections.Counter[tuple[str, bool]]) -> bool:
    pairs = [(sums[group, False], total) for (group, is_margin), total in sums.items() if is_margin]
    pairs = [pair for pair in pairs if all(pair)]
    return len(pairs) >= FEWEST_SUMS and all(others == total for others, total in pairs)
