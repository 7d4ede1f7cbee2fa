"""How the attributes relate to one another: redundancy, components and rough sets."""

from dataclasses import replace
from functools import partial

import numpy as np

from gpuctx import plot
from gpuctx.analysis.findings import Findings
from gpuctx.errors import listing
from gpuctx.linear.independence import Formula
from gpuctx.linear.pca import PCA
from gpuctx.report.elements import Bullets, Elements, Figure, Grid, Text, heading, term
from gpuctx.results.text import label, plural
from gpuctx.roughsets.regions import region_of
from gpuctx.runtime.backend import to_hosts

SHORT, FULL = 5, 20


def redundancy(findings: Findings, full: bool) -> Elements:
    if findings.pca is None:
        return
    yield term(
        "Each number is a column here, and so is each label. A correlation near 1 or −1 means "
        "that two move together, and a formula that one follows from others."
    )
    yield from _repeats(findings, FULL if full else SHORT, 6 if full else 4)
    if findings.correlations is not None and (count := len(findings.correlations[0])) > 1:
        which = (
            f"the {count} most correlated of {len(findings.pca.columns):,}"
            if count < len(findings.pca.columns)
            else "the"
        )
        yield Figure(
            partial(plot.correlation, findings),
            f"Correlations of {which} columns.",
            min(3.6, 1.2 + 0.3 * count),
        )
    yield heading("Principal components")
    if not findings.pca.rank:
        yield Text("Every attribute is constant.")
        return
    yield term(
        "A component is a blend of the columns that holds as much of their variance as is left. "
        "The rank is how many there are."
    )
    yield from _components(findings.pca, 2 * SHORT if full else SHORT)
    yield Figure(partial(plot.scree, findings), "The scree plot: what the first components hold.")
    coloured = ", coloured by decision" if findings.decisions else ""
    yield Figure(
        partial(plot.biplot, findings),
        f"The biplot: a sample of the objects{coloured}. Each arrow points where a column grows.",
    )


def _repeats(findings: Findings, most: int, longest: int) -> Elements:
    if (found := findings.redundancy) is None:
        yield Text("Not examined: there are too many columns, or too few rows for them.")
        return
    if not found.complete:
        yield Text("With as many columns as rows, only pairs of columns were compared.")
    items = [_begun(formula, longest) for formula in found.formulas[:most]]
    if others := [formula.column for formula in found.formulas[most:]]:
        items.append(f"Also sums of other columns, or nearly: {listing(others, most + 1)}.")
    items += [f"{a} and {b} have correlation {value:.3f}." for a, b, value in found.pairs[:most]]
    if len(found.pairs) > most:
        items.append(f"And {plural(len(found.pairs) - most, 'more such pair')}.")
    yield (
        Bullets(items)
        if items
        else Text("None found: no formula ties attributes, and no correlation reaches 0.9.")
    )


def _begun(formula: Formula, longest: int) -> str:
    if len(terms := list(formula.coefficients.items())) <= longest:
        return str(formula)
    start = replace(formula, coefficients=dict(terms[:longest]), intercept=0)
    return f"{start} + … ({len(terms):,} columns in all, which --json shows)"


def _components(found: PCA, most: int) -> Elements:
    shown, lines = found.components[: min(most, found.rank), :], []
    ratios, variances, components = to_hosts(found.variance_ratios, found.variances, shown)
    running = np.cumsum(ratios)
    needed = plural(int(np.searchsorted(running, 0.95 - 1e-12)) + 1, "component")
    yield Text(
        f"The standardised attributes make {plural(len(found.columns), 'column')}, of rank "
        f"{found.rank:,}. It takes {needed} to hold 95% of the variance."
    )
    for at, entries in enumerate(components.round(9)):
        leading = [i for i in np.argsort(-np.abs(entries), kind="stable")[:2] if entries[i]]
        names = ", ".join(f"{entries[i]:+.2f} {found.columns[i]}" for i in leading)
        lines.append(
            (
                at + 1,
                float(variances[at]),
                round(float(ratios[at]), 3),
                round(float(running[at]), 3),
                names,
            )
        )
    yield Grid(["component", "variance", "share", "total", "largest entries"], lines, found.rank)


def rough_sets(findings: Findings, full: bool) -> Elements:
    if not findings.examined:
        return
    if findings.decisions:
        yield from _dependencies(findings)
    if findings.reduct is not None:
        meaning = "A reduct is a set of attributes that loses nothing, and has none to spare."
        kept = "every class apart, with numbers cut" if findings.cuts else "every class apart"
        if findings.decisions:
            kept, meaning = "the γ of all", f"{meaning} The core is what every reduct has."
        yield term(meaning)
        yield Text(
            f"A reduct, {len(findings.reduct):,} of {plural(len(findings.examined), 'attribute')}, "
            f"keeps {kept}: {listing(findings.reduct, 30) or 'none'}."
        )
        if (ranking := findings.importance) is not None:
            core = ranking[ranking.on_host("in_core")]["attribute"]
            yield Text(f"The core: {listing(core, 20) or 'empty'}.")
    if findings.entropy_reduct is not None:
        yield Text(
            "But γ sees only certainty. To keep the probabilities in mixed classes too takes: "
            f"{listing(findings.entropy_reduct, 20)}."
        )
    if full and findings.selected:
        yield from _regions(findings)


def _dependencies(findings: Findings) -> Elements:
    yield term(
        "The dependency γ is the share of objects whose class has one decision. "
        "It means something only where it is well above its value for shuffled decisions."
    )
    real, by_chance = findings.dependency, findings.shuffled_dependency
    if real is not None and by_chance is not None:
        is_chance = by_chance > 0.8 * real > 0
        verdict = " So it shows that rows differ, not that they predict." if is_chance else ""
        yield Text(
            f"By all the attributes, γ is {real:.3f}, "
            f"and would be {by_chance:.3f} if shuffled.{verdict}"
        )
    if findings.selected and (findings.was_selected or real is None):
        yield Text(
            f"By the selected attributes alone, γ is {findings.selected_dependency:.3f}, "
            f"and would be {findings.selected_shuffled_dependency:.3f} if shuffled."
        )


def _regions(findings: Findings) -> Elements:
    assert findings.evidence is not None
    outcomes = list(findings.positives)
    support, hits = (
        findings.evidence.on_host(n).reshape(-1, len(outcomes)) for n in ("support", "hits")
    )
    regions = region_of(hits / support)
    sizes = np.array([(support * (regions == at)).sum(axis=0) for at in (2, 1, 0)]).T.tolist()
    yield heading("Regions")
    yield term(
        "By the selected attributes, an object is positive if all of its class have the outcome, "
        "negative if none has, and otherwise in the boundary."
    )
    lines = [
        (label(outcome), *counts) for outcome, counts in zip(outcomes[:FULL], sizes, strict=False)
    ]
    yield Grid(["outcome", "positive", "boundary", "negative"], lines, len(outcomes))
