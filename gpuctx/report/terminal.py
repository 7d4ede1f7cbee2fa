"""The analysis as plain text, 80 columns wide."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from gpuctx.analysis.findings import Findings
from gpuctx.analysis.validation import RULE_LENGTH
from gpuctx.backend import to_host
from gpuctx.errors import listing
from gpuctx.linear.pca import PCA
from gpuctx.readers import kinds
from gpuctx.selection.choosing import MOST_LEVELS
from gpuctx.table import Table
from gpuctx.text import grid, label, number, plural, printable

WIDTH = 80
SHOWN_ROWS = 10
SHOWN_COMPONENTS = 5
SHOWN_REPEATS = 5
SHOWN_RULES = 5
EVERYDAY_KINDS = kinds.TEXT, kinds.ANSWERS, kinds.WHOLE, kinds.PLAIN, kinds.TRUTH

IMPORTANCE_LEGEND = (
    "Gain is the share of the decision's uncertainty that the attribute removes by itself, for "
    "rows left out. Linear share is its part of R². Significance is how far γ falls without it."
)
LEGEND = (
    "P is the outcome's probability where the condition holds. LS multiplies the outcome's odds "
    "where it holds, and LN where it does not; 1 means no bearing. Rows are ranked by information, "
    "which weighs how far P moves by how many objects show it."
)
RULES_LEGEND = (
    "P is among the objects that the rule was fitted to, and held out among the others. "
    "Of the rules with q at most some share, at most that share is expected to be chance."
)


def describe(findings: Findings) -> str:
    sections: list[Iterable[str]] = [
        _overview(findings),
        _columns(findings),
        _preparation(findings),
    ]
    if findings.decisions:
        sections += [_outcomes(findings), _importance(findings), _values(findings)]
        sections += [_classes(findings), _held_out(findings), *_rules(findings)]
    sections += [_rough_sets(findings), _redundancy(findings)]
    if findings.pca is not None:
        sections.append(_components(findings.pca))
    if findings.notes:
        sections.append(_notes(findings))
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _wrapped(text: str, bullet: str = "") -> str:
    text, indent = bullet + printable(text), " " * len(bullet)
    return textwrap.fill(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def _heading(title: str) -> str:
    return f"{title}\n{'-' * len(title)}"


def _overview(findings: Findings) -> Iterator[str]:
    objects, attributes = plural(findings.rows, "object"), len(findings.attributes)
    classes = "very many classes" if findings.classes is None else plural(findings.classes, "class")
    yield _wrapped(f"{objects} with {plural(attributes, 'attribute')}, in {classes} of equal rows.")
    yield f"Backend: {findings.backend}"
    if not findings.decisions:
        yield "No decision was named, so there is no evidence to weigh."


def _columns(findings: Findings) -> Iterator[str]:
    lists: dict[str, list[str]] = {}
    for column in findings.columns:
        how = f" ({column.written_as})" * (column.written_as not in (None, *EVERYDAY_KINDS))
        gaps = f" ({column.missing:,} missing)" * bool(column.missing)
        lists.setdefault(f"{column.kind.capitalize()}{how}", []).append(column.name[:40] + gaps)
    if lists:
        yield _heading("How the columns were read")
        yield from (
            _wrapped(f"{kind}: {listing(names, 24)}.", "- ") for kind, names in lists.items()
        )


def _preparation(findings: Findings) -> Iterator[str]:
    steps, cuts = [], {name: _cut_points(points) for name, points in findings.cut_labels.items()}
    if findings.ids:
        steps.append(
            f"Set aside as ids, with hardly a repeat: {listing(findings.ids, 10)}. "
            "If one is a measurement, name it in --attributes."
        )
    if findings.constants:
        steps.append(f"Set aside as constant: {listing(findings.constants, 10)}.")
    if len(findings.examined + findings.ids + findings.constants) < len(findings.attributes):
        steps.append(f"Examined only: {listing(findings.examined, 10) or 'no attribute'}.")
    for name in findings.decisions:
        if name in cuts:
            steps.append(
                f"Cut the decision {name} at {cuts.pop(name)}. --nominal keeps its values."
            )
    first = [name for name in findings.selected or () if name in cuts]
    shown = list(dict.fromkeys([*first, *cuts]))[:SHOWN_ROWS]
    steps += [f"Cut {name} at {cuts.pop(name)}." for name in shown]
    if cuts:
        steps.append(f"Cut these too, where --json shows: {listing(cuts, 10)}.")
    if findings.too_varied:
        steps.append(
            f"Not open to selection, with over {MOST_LEVELS} values: "
            f"{listing(findings.too_varied, 10)}. --attributes shows the classes of any."
        )
    if steps:
        yield _heading("What was done to the data")
        yield from (_wrapped(step, bullet="- ") for step in steps)


def _cut_points(points: Sequence[str]) -> str:
    if len(points) > 6:
        return f"{len(points)} points from {points[0]} to {points[-1]}"
    return listing(points) or "no point"


def _importance(findings: Findings) -> Iterator[str]:
    assert findings.importance is not None
    if not len(findings.importance):
        return
    yield _heading("Attributes that matter")
    top = findings.importance.sort(["gain", "mutual_information"], descending=True).head(SHOWN_ROWS)
    names = "attribute", "gain", "linear_share", "significance"
    lines = [
        (name, *(round(share, 3) for share in shares), "yes" * (name in (findings.selected or ())))
        for name, *shares in zip(*(to_host(top[name]).tolist() for name in names), strict=True)
    ]
    yield grid(["attribute", "gain", "linear share", "significance", "selected"], lines, WIDTH)
    yield "\n" + _wrapped(IMPORTANCE_LEGEND)
    if leaks := findings.possible_leaks:
        yield "\n" + _wrapped(
            f"Possible leak: {listing(leaks, 10)} {'each ' * (len(leaks) > 1)}explain"
            f"{'s' * (len(leaks) == 1)} most of the decision alone. What is recorded after the "
            "decision, or derived from it, should be left out with --ignore."
        )


def _held_out(findings: Findings) -> Iterator[str]:
    yield _heading("How well the attributes predict")
    if (check := findings.held_out) is None:
        yield "There are too few objects to hold some out, so no rules were sought."
        return
    which = "chosen at random"
    if check.split_by is not None:
        which = (
            f"those with {check.split_by} from {check.first_held} on, which is not used to predict"
        )
    yield _wrapped(
        f"Cuts, rules and a classifier were fitted to {plural(check.fitted_rows, 'object')}, and "
        f"tried on the other {check.rows:,}, {which}. There the log-loss is {check.log_loss:.3f}, "
        f"against {check.prior_log_loss:.3f} for the prior alone (lower is better). "
        + (
            f"The AUC is {check.auc:.3f}, where 0.5 is chance and 1 is perfect."
            if check.auc == check.auc
            else "They are all alike in the outcome, so there is no AUC."
        )
    )


def _rules(findings: Findings) -> Iterator[Iterable[str]]:
    if (check := findings.held_out) is None:
        return
    names = "support", "probability", "held_out_probability", "ls", "q_value"
    header = ["if", "then", "objects", "P", "held out", "LS", "q"]
    for verb, table in ("raise", findings.raising_rules), ("lower", findings.lowering_rules):
        assert table is not None
        lines = [
            (_tight(rule["condition"]), label(rule["outcome"]), *(_rounded(rule[n]) for n in names))
            for rule in table.head(SHOWN_RULES).records()
        ]
        heading = _heading(f"Rules that {verb} an outcome's probability")
        yield [heading, grid(header, lines, WIDTH) if lines else "None found."]
    legend = [RULES_LEGEND]
    if any(name in findings.cuts for name in set(findings.examined) - {check.split_by}):
        legend.append("Where cuts were learnt from the decision, p and q values are optimistic.")
    if check.rule_length < min(RULE_LENGTH, len(set(findings.examined) - {check.split_by})):
        legend.append(
            f"To save time, some searches stopped at {plural(check.rule_length, 'condition')}; "
            "gpuctx.rules goes further."
        )
    yield [_wrapped(" ".join(legend))]


def _tight(condition: str) -> str:
    """Close up each clause, so that a long condition wraps between them."""
    return condition.replace(" = ", "=").replace(", ", ",")


def _rounded(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.3g}")


def _rough_sets(findings: Findings) -> Iterator[str]:
    if not findings.examined or (findings.reduct is None and findings.dependency is None):
        return
    yield _heading("How few attributes lose nothing")
    kept = "every class apart" + ", with numbers cut" * bool(findings.cuts)
    if findings.dependency is not None and findings.shuffled_dependency is not None:
        real, by_chance, kept = findings.dependency, findings.shuffled_dependency, "the γ of all"
        verdict = " So it shows that rows differ, not that they predict." * (
            by_chance > 0.8 * real > 0
        )
        yield _wrapped(
            f"The dependency γ, the share of objects whose class has one decision, is {real:.3f}. "
            f"With the decisions shuffled it would be {by_chance:.3f}.{verdict}"
        )
        if findings.was_selected and findings.selected:
            yield _wrapped(
                f"By the selected attributes alone, γ is {findings.selected_dependency:.3f}, "
                f"and would be {findings.selected_shuffled_dependency:.3f} if shuffled."
            )
    if findings.reduct is None:
        return
    yield _wrapped(
        f"A reduct, {len(findings.reduct):,} of {plural(len(findings.examined), 'attribute')}, "
        f"keeps {kept}: {listing(findings.reduct, 20) or 'none'}."
    )
    if findings.entropy_reduct is not None:
        yield _wrapped(
            "But γ sees only certainty. To keep the probabilities in mixed classes too takes: "
            f"{listing(findings.entropy_reduct, 20)}."
        )


def _redundancy(findings: Findings) -> Iterator[str]:
    if findings.pca is None:
        return
    yield _heading("Redundancy")
    if (found := findings.redundancy) is None:
        yield "Not examined: there are too many columns, or too few rows for them."
        return
    if not found.complete:
        yield "With as many columns as rows, only pairs of columns were compared."
    short = [formula for formula in found.formulas if len(formula.coefficients) <= 4][
        :SHOWN_REPEATS
    ]
    yield from (_wrapped(str(formula), bullet="- ") for formula in short)
    if others := [formula.column for formula in found.formulas[len(short) :]]:
        yield _wrapped(f"Sums of many other columns, or nearly: {listing(others, 6)}.", bullet="- ")
    for first, second, correlation in found.pairs[:SHOWN_REPEATS]:
        yield _wrapped(f"{first} and {second} have correlation {correlation:.3f}.", bullet="- ")
    if not found.formulas and not found.pairs:
        yield "None found: no formula ties attributes, and no correlation reaches 0.9."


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
    if "first_row" in table.columns:
        columns[0] = list(map(_tight, columns[0]))
    limits = (to_host(table[name]).tolist() for name in ("ls_low", "ls_high"))
    columns.append(
        [
            "–".join(number(float(f"{end:.2g}")) for end in ends)
            for ends in zip(*limits, strict=True)
        ]
    )
    columns[1] = list(map(label, columns[1]))
    header = ["condition", "outcome", "objects", "P", "LS", "LN", "LS, 95%"]
    return grid(header, zip(*columns, strict=True), WIDTH)


def _values(findings: Findings) -> Iterator[str]:
    assert findings.attribute_evidence is not None
    strongest = _strongest(findings.attribute_evidence, findings)
    yield _heading("Attribute values that bear most on the decision")
    yield _evidence_grid(strongest)
    if len(strongest):
        yield "\n" + _wrapped(LEGEND)


def _classes(findings: Findings) -> Iterator[str]:
    assert findings.evidence is not None and findings.selected_classes is not None
    yield _heading("Classes that bear most on the decision")
    if not findings.selected:
        yield _wrapped(
            "Of the attributes open to selection, none, "
            "and no pair, predicts the decision better than chance would."
        )
        return
    how = "Selected, for how well they predict rows left out" if findings.was_selected else "By"
    classes = plural(findings.selected_classes, "class")
    yield _wrapped(f"{how}: {listing(findings.selected, 10)} ({classes}).")
    yield _evidence_grid(_strongest(findings.evidence, findings))
    if 2 * findings.selected_classes > findings.rows:
        yield "These classes are too small for their ratios to mean much."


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
