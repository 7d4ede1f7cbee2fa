"""The verdict, what was done to the data, and the settings."""

from collections.abc import Iterator, Sequence

from gpuctx.analysis.findings import Findings
from gpuctx.defaults import MOST_SELECTED_LEVELS
from gpuctx.errors import clipped, listing
from gpuctx.report.elements import Bullets, Elements, Grid, Text, heading, term
from gpuctx.results.text import label, plural, share
from gpuctx.values import kinds
from gpuctx.version import __version__

SHOWN = 10
SHOWN_COLUMNS = 30
TELLING_GAIN = 0.01
LONGEST_CALL = 50_000
EVERYDAY_KINDS = None, kinds.TEXT, kinds.ANSWERS, kinds.WHOLE, kinds.PLAIN, kinds.TRUTH
SKILLS = (0.98, "almost perfectly"), (0.85, "well"), (0.7, "moderately well"), (0, "weakly")


def verdict(findings: Findings, full: bool) -> Elements:
    objects = plural(findings.rows, "object")
    attributes = plural(len(findings.attributes), "attribute")
    if _examined_only_some(findings):
        yield Text(f"The table has {objects} with {attributes}.")
    else:
        classes = (
            "very many classes" if findings.classes is None else plural(findings.classes, "class")
        )
        yield Text(f"The table has {objects} with {attributes}, in {classes} of equal rows.")
    if not findings.decisions:
        yield Text(
            "No decision was named, so there is no evidence to weigh, only redundancy to find."
        )
        return
    yield Text(_base_rates(findings))
    yield from map(Text, _what_matters(findings))
    yield from _held_out(findings)
    if findings.possible_leaks:
        yield Text(
            f"Check first that {listing(findings.possible_leaks, 3)} would be known in advance."
        )


def _examined_only_some(findings: Findings) -> bool:
    return len(findings.examined + findings.ids + findings.constants) < len(findings.attributes)


def _what_matters(findings: Findings) -> Iterator[str]:
    if not findings.was_selected:
        yield f"The attributes asked about are: {listing(findings.examined, SHOWN) or 'none'}."
        return
    whole = ""
    if (own := findings.selected_for_outcome) is not None:
        yield _chosen(own, f" for {clipped(label(next(iter(findings.positives))), 60)}")
        whole = " for the decision as a whole"
    yield _chosen(findings.selected or (), whole)
    if whole:
        yield "Importance, the classes' attributes and γ below are for the decision as a whole."
    assert findings.importance is not None
    best = findings.importance.largest("gain", 3)
    strong = [
        name
        for name in best[best.on_host("gain") >= TELLING_GAIN]["attribute"]
        if name in findings.too_varied
    ]
    if strong:
        yield f"Strong, but with too many values to be selected: {listing(strong)}."


def _chosen(names: Sequence[str], aim: str) -> str:
    if names:
        return f"What matters most{aim}, in the order chosen: {listing(names)}."
    return (
        f"Of the attributes open to selection, none, and no pair, predicts better than chance{aim}."
    )


def _base_rates(findings: Findings) -> str:
    rates = list(findings.positives.items())
    named = listing(findings.decisions, SHOWN)
    if list(findings.positives) == [True] == list(findings.outcomes):
        subject, count = "The decision" if named == "decision" else named, rates[0][1]
        return (
            f"{subject} holds for {share(count / findings.rows)} of them ({count:,}): "
            "that is the base rate."
        )
    lead = f"The decision is {named}. " if named != "decision" else ""
    if len(rates) > SHOWN:
        lead += f"It has {len(rates):,} outcomes, and these are the commonest. "
        rates = sorted(rates, key=lambda pair: -pair[1])[:SHOWN]
    texts = (
        f"{share(count / findings.rows)} ({count:,}) for {clipped(label(name), 60)}"
        for name, count in rates
    )
    return f"{lead}Base rate{'s' * (len(rates) > 1)}: {'; '.join(texts)}."


def _held_out(findings: Findings) -> Elements:
    if (check := findings.held_out) is None:
        yield Text("There are too few objects to hold some out, so no rules were sought.")
        return
    which = "chosen at random"
    if check.split_by is not None:
        which = (
            f"those with {check.split_by} from {check.first_held} on (it is not used to predict)"
        )
    skill = "no better than the base rates"
    if check.log_loss < 0.995 * check.prior_log_loss:
        skill = next(
            (word for least, word in SKILLS if check.auc >= least), "better than the base rates"
        )
    digits = next((n for n in range(3, 12) if check.prior_log_loss >= 10.0 ** (2 - n)), 3)
    auc = (
        f"The AUC is {check.auc:.3f}"
        if check.auc == check.auc
        else "All are alike, so there is no AUC"
    )
    yield Text(
        f"A classifier was fitted to {plural(check.fitted_rows, 'object')}, and tried on the other "
        f"{check.rows:,}, {which}. With the {plural(len(check.attributes), 'attribute')} that it "
        f"took, it predicts {skill}. {auc}, and the log-loss is {check.log_loss:.{digits}f}, "
        f"against {check.prior_log_loss:.{digits}f} for the base rates alone."
    )
    yield term(
        "AUC is how often an object with the outcome is ranked above one without: 0.5 is chance "
        "and 1 is perfect. Log-loss is the mean surprise at the truth: lower is better."
    )


def preparation(findings: Findings, full: bool) -> Elements:
    if leaks := findings.possible_leaks:
        verb = "each explain" if len(leaks) > 1 else "explains"
        yield Text(
            f"Possible leak: {listing(leaks, SHOWN)} {verb} most of the decision alone. What is "
            "recorded after the decision, or derived from it, should be left out with --ignore.",
            "warning",
        )
    if steps := [*_steps(findings), *findings.notes]:
        yield Bullets(steps)
    else:
        yield Text("Nothing was left out, set aside or cut.")
    if not findings.columns:
        return
    yield heading("How the columns were read")
    if full:
        lines = [
            (c.name, c.kind, c.written_as or "", c.values, c.missing)
            for c in findings.columns[:SHOWN_COLUMNS]
        ]
        yield Grid(
            ["column", "read as", "written as", "values", "missing"], lines, len(findings.columns)
        )
        return
    lists: dict[str, list[str]] = {}
    for column in findings.columns:
        how = "" if column.written_as in EVERYDAY_KINDS else f" ({column.written_as})"
        gaps = f" ({column.missing:,} missing)" if column.missing else ""
        lists.setdefault(column.kind.capitalize() + how, []).append(clipped(column.name, 40) + gaps)
    yield Bullets([f"{kind}: {listing(names, 24)}." for kind, names in lists.items()])


def _steps(findings: Findings) -> Iterator[str]:
    cuts = {name: _cut_points(points) for name, points in findings.cut_labels.items()}
    if findings.ids:
        yield (
            f"Set aside as ids, with hardly a repeat: {listing(findings.ids, SHOWN)}. "
            "If one is a measurement, name it in --attributes."
        )
    if findings.constants:
        yield f"Set aside as constant: {listing(findings.constants, SHOWN)}."
    if _examined_only_some(findings):
        yield f"Examined only: {listing(findings.examined, SHOWN) or 'no attribute'}."
    for name in findings.decisions:
        if name in cuts:
            yield f"Cut the decision {name} at {cuts.pop(name)}. --nominal keeps its values."
    ranking = findings.importance
    ranked = [] if ranking is None else ranking.largest("gain", SHOWN)["attribute"].tolist()
    first = [name for name in [*(findings.selected or ()), *ranked] if name in cuts]
    for name in list(dict.fromkeys([*first, *cuts]))[:SHOWN]:
        yield f"Cut {name} at {cuts.pop(name)}."
    if cuts:
        yield f"Cut these too, where --json shows: {listing(cuts, SHOWN)}."
    if findings.too_varied:
        yield (
            f"Not open to selection, with over {MOST_SELECTED_LEVELS} values: "
            f"{listing(findings.too_varied, SHOWN)}. --attributes shows the classes of any."
        )


def _cut_points(points: Sequence[str]) -> str:
    if len(points) > 6:
        return f"{len(points)} points from {points[0]} to {points[-1]}"
    return listing(points) or "no point"


def settings(findings: Findings, full: bool) -> Elements:
    if not full:  # no time, so that the same input prints the same text
        yield Text(f"Backend: {findings.backend}")
        return
    yield Bullets(
        [
            f"gpuctx {__version__}, on the backend {findings.backend}.",
            f"The analysis took {findings.seconds:,.2f} seconds.",
            "Intervals are at 95%. Every split, fold and sample is seeded, "
            "so this gives the same report:",
        ]
    )
    fits = len(findings.call) <= LONGEST_CALL
    yield Text(findings.call if fits else "# Too long to show: it is the analysis's .call", "code")
