"""The analysis as strict JSON."""

from dataclasses import asdict
from typing import Any

from gpuctx.analysis.findings import Findings
from gpuctx.linear.pca import PCA
from gpuctx.results.table import Table
from gpuctx.results.writers import dumps
from gpuctx.runtime.backend import to_host

MOST_RECORDS = 1000
MOST_COMPONENTS = 10


def findings_as_json(findings: Findings) -> str:
    return dumps(
        {
            "rows": findings.rows,
            "left_out": findings.left_out,
            "attributes": findings.attributes,
            "decisions": findings.decisions,
            "classes": findings.classes,
            "sampled_rows": findings.sampled_rows,
            "outcomes": findings.outcomes,
            "priors": [
                {"outcome": name, "rows": count, "prior": count / findings.rows}
                for name, count in findings.positives.items()
            ],
            "columns": [asdict(column) for column in findings.columns],
            "ids": findings.ids,
            "constants": findings.constants,
            "cuts": dict(findings.cuts),
            "examined": findings.examined,
            "selected": findings.selected,
            "selected_for_outcome": findings.selected_for_outcome,
            "importance": None if findings.importance is None else findings.importance.records(),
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
                direction: [] if table is None else table.records()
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
    return {key: table.largest("information", MOST_RECORDS).records(), f"{key}_total": len(table)}


def _components(found: PCA) -> dict[str, Any]:
    return {
        "columns": found.columns,
        "rank": found.rank,
        "variances": to_host(found.variances).tolist(),
        "variance_ratios": to_host(found.variance_ratios).tolist(),
        "components": to_host(found.components)[:MOST_COMPONENTS].tolist(),
    }
