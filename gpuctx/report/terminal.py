"""The analysis as plain text, 80 columns wide."""

import shlex
import textwrap
from collections.abc import Iterator

import numpy as np

from gpuctx.analysis.findings import Findings
from gpuctx.backend import to_host
from gpuctx.errors import listing
from gpuctx.linear.pca import PCA
from gpuctx.table import Table
from gpuctx.text import grid, label, plural, printable

WIDTH = 80
SHOWN_ROWS = 10
SHOWN_COMPONENTS = 5

LEGEND = (
    "P is the outcome's probability where the condition holds. LS multiplies the outcome's odds "
    "where it holds, and LN where it does not; 1 means no bearing. Rows are ranked by information, "
    "which weighs how far P moves by how many objects show it."
)


def describe(findings: Findings) -> str:
    sections = [_overview(findings)]
    if findings.evidence is not None and findings.attribute_evidence is not None:
        values = _strongest(findings.attribute_evidence, findings)
        sections += [_outcomes(findings), _values(values), _classes(findings, values)]
    if findings.pca is not None:
        sections.append(_components(findings.pca))
    if findings.notes:
        sections.append(_notes(findings))
    return "\n\n".join("\n".join(section) for section in sections)


def _wrapped(text: str, bullet: str = "") -> str:
    text, indent = bullet + printable(text), " " * len(bullet)
    return textwrap.fill(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def _heading(title: str) -> str:
    return f"{title}\n{'-' * len(title)}"


def _overview(findings: Findings) -> Iterator[str]:
    objects, attributes = plural(findings.rows, "object"), len(findings.attributes)
    classes = plural(findings.classes, "class")
    yield _wrapped(f"{objects} with {plural(attributes, 'attribute')}, in {classes} of equal rows.")
    yield f"Backend: {findings.backend}"
    if findings.examined != findings.attributes:
        yield _wrapped(
            f"What follows is about {listing(findings.examined, 10) or 'no attribute'}, "
            f"with {plural(findings.examined_classes, 'class')}."
        )
    if not findings.decisions:
        yield "No decision was named, so there is no evidence to weigh."


def _outcomes(findings: Findings) -> Iterator[str]:
    yield _heading("Outcomes")
    yield _wrapped(f"Decision: {listing(findings.decisions, 10)}")
    shown = list(findings.positives.items())
    if len(shown) > SHOWN_ROWS:
        yield f"The {SHOWN_ROWS} commonest of {len(shown):,} outcomes:"
        shown = sorted(shown, key=lambda pair: -pair[1])[:SHOWN_ROWS]
    lines = [(label(name), count, count / findings.rows) for name, count in shown]
    yield grid(["outcome", "objects", "prior"], lines, WIDTH)


def _strongest(table: Table, findings: Findings) -> Table:
    """Return the most informative rows. Of one decision's outcomes, only those raised are kept.

    What lowers one of its values raises another, and would otherwise stand twice.
    """
    if len(findings.decisions) == 1 and len(findings.positives) > 1:
        table = table[table["ls"] > 1]
    table = table.largest("information", SHOWN_ROWS)
    return table.head(int(to_host(table["information"] > 0).sum()))


def _evidence_grid(table: Table) -> str:
    if not len(table):
        return "Nothing here moves the probability of an outcome."
    names = "condition", "outcome", "support", "probability", "ls", "ln"
    columns = [to_host(table[name]).tolist() for name in names]
    if "first_row" in table.columns:  # so that a long condition wraps between its clauses
        columns[0] = [condition.replace(" = ", "=") for condition in columns[0]]
    columns[1] = list(map(label, columns[1]))
    header = ["condition", "outcome", "objects", "P", "LS", "LN"]
    return grid(header, zip(*columns, strict=True), WIDTH)


def _values(strongest: Table) -> Iterator[str]:
    yield _heading("Attribute values that bear most on the decision")
    yield _evidence_grid(strongest)
    if len(strongest):
        yield "\n" + _wrapped(LEGEND)


def _classes(findings: Findings, values: Table) -> Iterator[str]:
    assert findings.evidence is not None
    yield _heading("Classes that bear most on the decision")
    if findings.examined_classes < findings.rows:
        yield _evidence_grid(_strongest(findings.evidence, findings))
    if 2 * findings.examined_classes > findings.rows:
        how_many = (
            "Every class has"
            if findings.examined_classes == findings.rows
            else "Classes average under"
        )
        size = "one object" if findings.examined_classes == findings.rows else "two objects"
        yield _wrapped(f"{how_many} {size}, too few for their ratios to mean much.")
        leading = list(dict.fromkeys(values["attribute"]))[:2]
        if 0 < len(leading) < len(findings.examined):
            option = f"--attributes {shlex.quote(','.join(leading))}"
            yield _wrapped(f"Fewer attributes give larger classes: try {option}")


def _components(found: PCA) -> Iterator[str]:
    yield _heading("Principal components")
    if not found.rank:
        yield "Every attribute is constant."
        return
    ratios = to_host(found.variance_ratios)
    running = np.cumsum(ratios)
    needed = int(np.searchsorted(running, 0.95 - 1e-12)) + 1
    yield _wrapped(
        f"{plural(len(found.columns), 'standardised column')} (one for each number or level), of "
        f"rank {found.rank:,}. It takes {plural(needed, 'component')} to hold 95% of the variance."
    )
    lines, variances = [], to_host(found.variances)
    for at in range(min(SHOWN_COMPONENTS, found.rank)):
        entries = to_host(found.components[at, :]).round(9)
        leading = [i for i in np.argsort(-np.abs(entries), kind="stable")[:2] if entries[i]]
        names = ", ".join(f"{entries[i]:+.2f} {found.columns[i]}" for i in leading)
        lines.append(
            (at + 1, float(variances[at]), f"{ratios[at]:.1%}", f"{running[at]:.1%}", names)
        )
    yield grid(["", "variance", "share", "total", "largest entries"], lines, WIDTH)


def _notes(findings: Findings) -> Iterator[str]:
    yield _heading("Notes")
    for note in findings.notes:
        yield _wrapped(note, bullet="- ")
