"""Strict JSON."""

import json
import math
from dataclasses import asdict
from typing import Any

from gpuctx.analysis.findings import Findings
from gpuctx.backend import to_host
from gpuctx.linear.pca import PCA
from gpuctx.table import Table

MOST_RECORDS = 1000
MOST_COMPONENTS = 10


def dumps(value: Any, indent: int | None = None) -> str:
    """Return JSON with `"inf"` for infinity, `null` for NaN, and text for dates."""
    return json.dumps(_strict(value), allow_nan=False, default=str, indent=indent)


def _strict(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    return [_strict(item) for item in value] if isinstance(value, list | tuple) else value


def records(table: Table) -> list[dict[str, Any]]:
    columns = [to_host(table[name]).tolist() for name in table.columns]
    return [dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def findings_as_json(findings: Findings) -> str:
    return dumps(
        {
            "rows": findings.rows,
            "left_out": findings.left_out,
            "attributes": findings.attributes,
            "decisions": findings.decisions,
            "classes": findings.classes,
            "outcomes": findings.outcomes,
            "priors": [
                {"outcome": name, "rows": count, "prior": count / findings.rows}
                for name, count in findings.positives.items()
            ],
            "ids": findings.ids,
            "constants": findings.constants,
            "cuts": dict(findings.cuts),
            "examined": findings.examined,
            "selected": findings.selected,
            "importance": None if findings.importance is None else records(findings.importance),
            "dependency": findings.dependency,
            "shuffled_dependency": findings.shuffled_dependency,
            "selected_dependency": findings.selected_dependency,
            "selected_shuffled_dependency": findings.selected_shuffled_dependency,
            "reduct": findings.reduct,
            "entropy_reduct": findings.entropy_reduct,
            "redundancy": None if findings.redundancy is None else asdict(findings.redundancy),
            **_strongest("evidence", findings.evidence),
            **_strongest("attribute_evidence", findings.attribute_evidence),
            "possible_leaks": findings.possible_leaks,
            "held_out": None if findings.held_out is None else asdict(findings.held_out),
            "rules": {
                direction: [] if table is None else records(table)
                for direction, table in (
                    ("raise", findings.raising_rules),
                    ("lower", findings.lowering_rules),
                )
            },
            "pca": None if findings.pca is None else _components(findings.pca),
            "backend": findings.backend,
            "notes": findings.notes,
        },
        indent=2,
    )


def _strongest(key: str, table: Table | None) -> dict[str, Any]:
    if table is None:
        return {key: [], f"{key}_total": 0}
    return {key: records(table.largest("information", MOST_RECORDS)), f"{key}_total": len(table)}


def _components(found: PCA) -> dict[str, Any]:
    return {
        "columns": found.columns,
        "rank": found.rank,
        "variances": to_host(found.variances).tolist(),
        "variance_ratios": to_host(found.variance_ratios).tolist(),
        "components": to_host(found.components)[:MOST_COMPONENTS].tolist(),
    }
