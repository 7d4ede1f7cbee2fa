"""What bears on the decision: importance, evidence, rules, and how well they predict."""

import math
from functools import partial
from typing import Any

from gpuctx import plot
from gpuctx.analysis.findings import Findings
from gpuctx.defaults import RULE_LENGTH
from gpuctx.errors import listing
from gpuctx.plot.style import COLOURS
from gpuctx.report.elements import Elements, Figure, Grid, Interval, Text, heading, term
from gpuctx.results.table import Table
from gpuctx.results.text import label, plural
from gpuctx.summaries.moments.comoments import MAX_LEVELS

SHORT, FULL = 10, 15
SHORT_RULES = 5
BARS, FOREST_ROWS = 15, 12


def importance(findings: Findings, full: bool) -> Elements:
    if not (table := findings.importance):
        return
    yield term(
        "Gain is the share of the decision's uncertainty that an attribute removes by itself, for "
        "rows left out. Linear share is its part of what a straight-line fit explains (R²). "
        "Significance is the share of objects that can no longer be decided without it. "
        "Selection passes over an attribute that only repeats others."
    )
    caption = "The largest gains. Selected attributes are blue."
    yield Figure(
        partial(plot.importance, findings, top=BARS), caption, 0.7 + 0.24 * min(BARS, len(table))
    )
    top = table.sort(["gain", "mutual_information"], descending=True).head(FULL if full else SHORT)
    labels = {
        c.name: (c.values or 0) + bool(c.missing) for c in findings.columns if c.kind == "nominal"
    }
    lines = []
    for row in top.records():
        name = row["attribute"]
        if labels.get(name, 0) > MAX_LEVELS:  # it was never measured
            row["linear_share"] = math.nan
        measures = (_known(round(row[key], 3)) for key in ("gain", "linear_share", "significance"))
        lines.append((name, *measures, "yes" if name in (findings.selected or ()) else ""))
    yield Grid(["attribute", "gain", "linear share", "significance", "selected"], lines, len(table))


def evidence(findings: Findings, full: bool) -> Elements:
    if findings.attribute_evidence is None or findings.evidence is None:
        return
    values = _telling(findings.attribute_evidence, findings)
    if not len(values):
        yield Text("Nothing here moves the probability of an outcome.")
    else:
        yield term(
            "P is the outcome's probability where a condition holds. LS multiplies the outcome's "
            "odds where it holds, and LN where it does not; 1 means no bearing. Rows are ranked by "
            "how far P moves and how many objects show it."
            + " Of the rows with q at most some share, at most that share is expected to be chance."
            * full
        )
        height = 0.7 + 0.32 * min(FOREST_ROWS, len(values))
        caption = "The most telling values. Orange raises an outcome; blue lowers it."
        yield Figure(partial(plot.forest, values, top=FOREST_ROWS), caption, height)
        caption = (
            "Each value, sized by its objects. Far right, it nearly suffices for the outcome; "
            "far down, it is nearly necessary."
        )
        yield Figure(partial(plot.ls_ln, values), caption, max(height, 3.2))
        yield heading("Attribute values")
        yield _evidence_grid(values, full)
    if (
        findings.selected
        and findings.selected_classes
        and len(classes := _telling(findings.evidence, findings))
    ):
        yield heading("Classes")
        count = plural(findings.selected_classes, "class")
        yield Text(f"The objects fall in {count} by {listing(findings.selected, SHORT)}.")
        yield _evidence_grid(classes, full)
        if 2 * findings.selected_classes > findings.rows:
            yield Text("These classes are too small for their ratios to mean much.", "warning")
    yield from _rules(findings, full)


def _telling(table: Table, findings: Findings) -> Table:
    """Return the rows that move an outcome. Of one decision's several, only those that raise it.

    What lowers one of its values raises another, and would otherwise stand twice.
    """
    moving = table["information"] > 0
    if len(findings.decisions) == 1 and len(findings.positives) > 1:
        moving &= table["ls"] > 1
    telling: Table = table[moving]
    return telling


def _evidence_grid(table: Table, full: bool) -> Grid:
    top = table.largest("information", FULL if full else SHORT)
    names = (
        "condition",
        "outcome",
        "support",
        "probability",
        "ls",
        "ln",
        "ls_low",
        "ls_high",
        *(["q_value"] if full else []),
    )
    lines = [
        (
            condition,
            label(outcome),
            *numbers[:4],
            Interval(*numbers[4:6]),
            *map(_rounded, numbers[6:]),
        )
        for condition, outcome, *numbers in zip(
            *(top.on_host(name).tolist() for name in names), strict=True
        )
    ]
    return Grid(
        ["condition", "outcome", "objects", "P", "LS", "LN", "LS, 95%", *["q"] * full],
        lines,
        len(table),
    )


def _rules(findings: Findings, full: bool) -> Elements:
    if (check := findings.held_out) is None:
        return
    used = set(findings.examined) - {check.split_by}
    legend = (
        "P is among the objects that a rule was found in, "
        "and held out is the same among the others."
    )
    if not full:
        legend += (
            " Of the rules with q at most some share, at most that share is expected to be chance."
        )
    if used & set(findings.cuts):
        legend += " Where cuts were learnt from the decision, p and q values are optimistic."
    if check.rule_length < min(RULE_LENGTH, len(used)):
        length = plural(check.rule_length, "condition")
        legend += f" To save time, some searches stopped at {length}; gpuctx.rules goes further."
    for verb, table in ("raise", findings.raising_rules), ("lower", findings.lowering_rules):
        assert table is not None
        yield heading(f"The best rules that {verb} an outcome's probability")
        if verb == "raise":
            yield term(legend)
        rules = table.head(FULL if full else SHORT_RULES).records()
        lines = [_rule_line(rule, full) for rule in rules]
        yield (
            Grid(list(lines[0]), [list(line.values()) for line in lines])
            if lines
            else Text("None found.")
        )


def _rule_line(rule: dict[str, Any], full: bool) -> dict[str, Any]:
    return {
        "if": rule["condition"],
        "then": label(rule["outcome"]),
        "objects": rule["support"],
        "P": _rounded(rule["probability"]),
        "held out": _known(_rounded(rule["held_out_probability"])),
        **({"held-out objects": rule["held_out_support"]} if full else {}),
        "LS": _rounded(rule["ls"]),
        **({"LS, 95%": Interval(rule["ls_low"], rule["ls_high"])} if full else {}),
        "q": _rounded(rule["q_value"]),
    }


def calibration(findings: Findings, full: bool) -> Elements:
    if not (full and findings.held_out and findings.held_out.bins):
        return
    yield term(
        "The held-out objects are ranked by their predicted probability, and put in up to ten "
        "groups. Calibration asks whether the outcome is as common in each as was predicted. "
        "Lift is how many times commoner it is among the top-ranked objects than among all."
    )
    if len(findings.held_out.bins) > len(COLOURS):
        yield Text(f"Only the {len(COLOURS)} commonest outcomes are drawn.")
    yield Figure(
        partial(plot.calibration, findings),
        "Calibration. On the dashed line, probabilities can be taken as they are.",
    )
    yield Figure(partial(plot.lift, findings), "Lift. The dashed line is picking at random.")


def _rounded(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.3g}")


def _known(value: float) -> Any:
    return value if value == value else None
