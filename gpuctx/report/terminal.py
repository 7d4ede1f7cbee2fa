"""The short report as plain text, 80 columns wide."""

from gpuctx.analysis.findings import Findings
from gpuctx.report.elements import Bullets, Element, Grid, Text
from gpuctx.report.outline import outline
from gpuctx.results.text import grid, wrapped

WIDTH = 80


def describe(findings: Findings) -> str:
    return "\n\n".join(
        f"{title}\n{'=' * len(title)}\n"
        + "".join(map(_laid_out, elements)).strip("\n").replace("\n\n\n", "\n\n")
        for title, elements in outline(findings, full=False)
    )


def _laid_out(element: Element) -> str:
    if isinstance(element, Grid):
        rows = [["" if cell is None else cell for cell in row] for row in element.rows]
        more = f"({len(rows):,} of {element.total:,})\n" if (element.total or 0) > len(rows) else ""
        return f"{grid(element.header, rows, WIDTH)}\n{more}\n"
    if isinstance(element, Bullets):
        return "".join(f"{wrapped(item, WIDTH, '- ')}\n" for item in element.items) + "\n"
    if not isinstance(element, Text):
        return ""
    if element.role == "heading":
        return f"\n{element.text}\n{'-' * len(element.text)}\n"
    return f"{wrapped(element.text, WIDTH)}" + ("\n" if element.role == "plain" else "\n\n")
