"""How each column was read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from gpuctx.analysis.counting import Counts
from gpuctx.encoding.levels import Levels
from gpuctx.selection.survey import surveys
from gpuctx.summaries.counts.margins import Margins
from gpuctx.summaries.counts.partition import Partition
from gpuctx.values.readings import Reading


@dataclass(frozen=True)
class ColumnFacts:
    name: str
    kind: str  # binary, numeric, date or nominal
    written_as: str | None  # if it was given as text
    values: (
        int | None
    )  # distinct ones, missing aside; a column in fine bins, or a cut decision, has no count
    missing: int | None  # objects. Either is None where only a sample shows it


def column_facts(counts: Counts, readings: Mapping[str, Reading]) -> tuple[ColumnFacts, ...]:
    def facts(name: str, levels: Levels, codes: np.ndarray, last_count: int) -> ColumnFacts:
        kind = "binary" if levels.are_binary(codes) else "numeric"
        if levels.nominal and levels.cuts is None:
            kind = "nominal"
        elif pa.types.is_temporal(levels.kind):
            kind = "date"
        has_gaps = not levels.values[int(codes[-1])].is_valid
        written = readings[name].kind if name in readings else None
        values = len(codes) - has_gaps if levels.bins is None else None
        return ColumnFacts(name, kind, written, values, last_count * has_gaps)

    def by_name(source: Partition | Margins) -> dict[str, ColumnFacts]:
        return {
            s.name: facts(s.name, s.levels, s.codes, int(s.counts[-1].sum()))
            for s in surveys(source)
        }

    found, joint = by_name(counts.uncut), counts.shown.tally.decisions
    if counts.sampled:
        exact, cuts = by_name(counts.margins), counts.prepared.classes.cuts
        for name, own in found.items():
            missing = exact[name].missing if name in exact else None
            is_known = name in exact and name not in cuts
            found[name] = exact[name] if is_known else replace(own, values=None, missing=missing)
    for at, (name, levels) in enumerate(zip(joint.names, joint.levels, strict=True)):
        own = facts(name, levels, levels.in_order(np.unique(joint.codes(at))), 0)
        found[name] = own if levels.cuts is None else replace(own, values=None)
    return tuple(found.values())
