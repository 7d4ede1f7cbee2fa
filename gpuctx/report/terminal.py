"""The short report as plain text, 80 columns wide."""

from gpuctx.analysis.findings import Findings
from gpuctx.report.blocks import Block, Bullets, Grid, Text
from gpuctx.report.outline import outline
from gpuctx.text import grid, wrapped

WIDTH = 80


def describe(findings: Findings) -> str:
    return "\n\n".join(
        f"{title}\n{'=' * len(title)}\n"
        + "".join(map(_laid_out, blocks)).strip("\n").replace("\n\n\n", "\n\n")
        for title, blocks in outline(findings, full=False)
    )


def _laid_out(block: Block) -> str:
    if isinstance(block, Grid):
        rows = [["" if cell is None else cell for cell in row] for row in block.rows]
        more = f"({len(rows):,} of {block.total:,})\n" if (block.total or 0) > len(rows) else ""
        return f"{grid(block.header, rows, WIDTH)}\n{more}\n"
    if isinstance(block, Bullets):
        return "".join(f"{wrapped(item, WIDTH, '- ')}\n" for item in block.items) + "\n"
    if not isinstance(block, Text):
        return ""
    if block.role == "heading":
        return f"\n{block.text}\n{'-' * len(block.text)}\n"
    return f"{wrapped(block.text, WIDTH)}\n" + "\n" * (block.role != "plain")
