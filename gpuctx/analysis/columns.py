"""How each column was read."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gpuctx.context.levels import Levels
from gpuctx.readers.fitting import Reading
from gpuctx.selection.survey import surveys
from gpuctx.summaries.partition import Partition


@dataclass(frozen=True)
class ColumnFacts:
    name: str
    kind: str  # binary, numeric, date or nominal
    written_as: str | None  # if it was given as text
    values: int  # distinct ones, missing aside
    missing: int  # objects


def column_facts(classes: Partition, readings: Mapping[str, Reading]) -> tuple[ColumnFacts, ...]:
    def facts(name: str, levels: Levels, codes: np.ndarray, last_count: int) -> ColumnFacts:
        kind = "binary" if levels.are_binary(codes) else "numeric"
        if levels.nominal and levels.cuts is None:
            kind = "nominal"
        elif pa.types.is_temporal(levels.values.type):
            kind = "date"
        has_gaps = not levels.values[int(codes[-1])].is_valid
        written = readings[name].kind if name in readings else None
        return ColumnFacts(name, kind, written, len(codes) - has_gaps, last_count * has_gaps)

    joint = classes.tally.decisions
    return (
        *(facts(s.name, s.levels, s.codes, int(s.counts[-1].sum())) for s in surveys(classes)),
        *(
            facts(name, levels, np.unique(joint.codes(at)), 0)
            for at, (name, levels) in enumerate(zip(joint.names, joint.levels, strict=True))
        ),
    )
