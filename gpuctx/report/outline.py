"""The report's sections, in order."""

from collections.abc import Iterator

from gpuctx.analysis.findings import Findings
from gpuctx.report import bearing, overview, structure
from gpuctx.report.elements import Element

SECTIONS = {
    "Verdict": overview.verdict,
    "What was done to the data": overview.preparation,
    "Attributes that matter": bearing.importance,
    "The strongest evidence": bearing.evidence,
    "Calibration and lift": bearing.calibration,
    "Redundancy": structure.redundancy,
    "Rough sets": structure.rough_sets,
    "Settings": overview.settings,
}


def outline(findings: Findings, full: bool) -> Iterator[tuple[str, list[Element]]]:
    """Yield each section that has something to say: in full for the page, or in short."""
    for title, section in SECTIONS.items():
        if elements := list(section(findings, full)):
            yield title, elements
