"""What an analysis finds. `gpuctx.report` puts it into words."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuctx.analysis.columns import ColumnFacts, column_facts
from gpuctx.analysis.counting import ClassCount, Counts
from gpuctx.analysis.importance import check_width, importance_of, measured, possible_leaks
from gpuctx.analysis.redundancy import Correlations, Redundancy, redundancy_of
from gpuctx.analysis.rough import rough_sets
from gpuctx.analysis.validation import HeldOut, split, validate
from gpuctx.bayes.evidence import evidence, margin_evidence
from gpuctx.context.calls import call
from gpuctx.context.context import Context, call_of, in_fewer_passes, readings_of
from gpuctx.encoding.keys import Keys
from gpuctx.errors import InputError
from gpuctx.linear.pca import PCA
from gpuctx.names import find_names
from gpuctx.results.table import Table
from gpuctx.roughsets.dependency import dependency_of, shuffled_dependency
from gpuctx.runtime.backend import HOST, to_host
from gpuctx.selection.attributes import is_selectable, selection_of
from gpuctx.selection.binning import binning_notes
from gpuctx.selection.survey import surveys
from gpuctx.summaries.counts.partition import Partition
from gpuctx.summaries.counts.splits import by_decisions, by_outcome
from gpuctx.summaries.moments.moments import Moments

MOST_LINEAR = 3000  # attributes; the time grows with their cube
EXAMPLES = 1500
EXAMPLE_CELLS = 2**22


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """Results that need a decision are None without one."""

    rows: int
    """The number of objects counted: weighted, and without those left out."""
    left_out: int
    attributes: tuple[str, ...]
    decisions: tuple[str, ...]
    class_count: ClassCount
    sampled_rows: int | None
    """The size of the sample that estimates come from, if they do."""
    columns: tuple[ColumnFacts, ...]
    """How each attribute that was asked about, and each decision, was read."""
    ids: tuple[str, ...]
    constants: tuple[str, ...]
    cuts: Mapping[str, tuple[float, ...]]
    cut_labels: Mapping[str, tuple[str, ...]]
    examined: tuple[str, ...]
    """The attributes asked for or, by default, all but the ids and constants."""
    outcomes: tuple[Any, ...]
    reduct: tuple[str, ...] | None
    """None if the table is too large to seek one in passing."""
    pca: PCA | None
    redundancy: Redundancy | None
    correlations: Correlations | None
    """Those of the most correlated columns."""
    examples: tuple[Keys, list[str]]
    """A seeded sample of the objects, in order of their decisions, with those as text."""
    backend: str
    seconds: float
    call: str
    notes: tuple[str, ...]
    positives: Mapping[Any, int]
    """The number of objects with each outcome that was asked about."""
    selected: tuple[str, ...] | None = None
    """The attributes whose classes `evidence` has."""
    was_selected: bool = False
    selected_for_outcome: tuple[str, ...] | None = None
    """The selection for the outcome asked about against the rest, of over two values."""
    too_varied: tuple[str, ...] = ()
    """The attributes that have too many values to be selected."""
    entropy_reduct: tuple[str, ...] | None = None
    """A reduct that keeps the conditional entropy, where `reduct` does not."""
    selected_classes: int | None = None
    evidence: Table | None = None
    attribute_evidence: Table | None = None
    importance: Table | None = None
    dependency: float | None = None
    shuffled_dependency: float | None = None
    selected_dependency: float | None = None
    selected_shuffled_dependency: float | None = None
    possible_leaks: tuple[str, ...] = ()
    """The attributes that each explain most of the decision alone."""
    held_out: HeldOut | None = None
    """None, like the rules, if there are too few objects to hold some out."""
    raising_rules: Table | None = None
    lowering_rules: Table | None = None

    @property
    def classes(self) -> int | None:
        """The number of classes over all the attributes, uncut; None if they were not counted."""
        return self.class_count.value


def examine(
    context: Context, outcome: Any, attributes: str | Sequence[str] | None, split_by: str | None
) -> Findings:
    start, automatic, narrowed = time.perf_counter(), attributes is None, context.select(attributes)
    split_by = _split_column(split_by, context)
    asked = None if automatic else narrowed.attributes
    needed = context.select(asked and [*asked, *filter(None, [split_by])])
    counts = in_fewer_passes(needed, lambda own: Counts.of(own, outcome, asked, split_by))
    prepared, shown = counts.prepared, counts.shown
    linear = narrowed.select([name for name in narrowed.attributes if name not in prepared.ids])
    in_bins = [name for name in counts.in_bins if name not in prepared.ids]
    notes = [*needed.notes, *binning_notes(in_bins), *_sample_notes(counts)]
    rough = rough_sets(counts.whole)
    summary, positives, about_decision = None, {}, dict[str, Any]()
    if context.decisions or outcome is not None:
        chosen = shown.events.find(outcome)
        positives = dict(
            zip([shown.outcomes[at] for at in chosen], shown.positives(chosen), strict=True)
        )
        falls = np.full(len(counts.examined), np.nan) if rough.falls is None else rough.falls
        by_class, summary = evidence(shown, outcome), measured(linear, MOST_LINEAR)
        ranking = importance_of(shown, counts.margins, falls, summary)
        notes += [*by_class.notes, *ranking.notes]
        varied = (survey.name for survey in surveys(counts.margins) if not is_selectable(survey))
        about_decision = {
            "selected": shown.attributes,
            "was_selected": automatic,
            "too_varied": tuple(varied) if automatic else (),
            "selected_classes": len(shown),
            "evidence": by_class,
            "attribute_evidence": margin_evidence(shown, counts.margins, outcome),
            "importance": ranking,
            "selected_dependency": dependency_of(shown),
            "selected_shuffled_dependency": shuffled_dependency(shown),
            "possible_leaks": possible_leaks(shown, counts.margins, outcome),
        }
        # A sample may lack the outcome.
        is_known = outcome is None or shown.outcomes[chosen[0]] in counts.uncut.outcomes
        if is_known and automatic and outcome is not None and len(shown.tally.decisions) > 2:
            classes = prepared.informative
            event = by_outcome(classes, classes.events.find_one(outcome))
            about_decision["selected_for_outcome"] = selection_of(event)
        if is_known and (parts := split(counts.uncut, split_by)):
            notes += parts.notes
            keys = "held_out", "raising_rules", "lowering_rules"
            about_decision.update(zip(keys, validate(parts, counts.examined, outcome), strict=True))
    components = redundancy = correlations = None
    try:
        check_width(min(linear.shape), MOST_LINEAR)
        components, redundancy, correlations = redundancy_of(
            linear, summary if isinstance(summary, Moments) else None
        )
        notes += components.notes
    except InputError as error:  # the rest stands without them
        notes = [note for note in notes if not note.startswith("No linear")]
        notes.append(f"No linear analysis: {str(error).rstrip('.')}.")
    cut = {name: own for name, own in prepared.classes.levels.items() if own.cuts is not None}
    return Findings(
        rows=shown.count,
        left_out=shown.left_out,
        attributes=context.attributes,
        decisions=context.decisions,
        class_count=ClassCount.of(context, counts),
        sampled_rows=counts.sampled,
        columns=column_facts(counts, readings_of(needed)),
        ids=prepared.ids,
        constants=prepared.constants,
        cuts=prepared.classes.cuts,
        cut_labels={name: levels.cut_labels for name, levels in cut.items()},
        examined=counts.examined,
        outcomes=shown.outcomes,
        reduct=rough.reduct,
        entropy_reduct=rough.entropy_reduct,
        dependency=rough.dependency,
        shuffled_dependency=rough.shuffled_dependency,
        pca=components,
        redundancy=redundancy,
        correlations=correlations,
        examples=_examples(counts.uncut),
        backend=context.backend,
        seconds=time.perf_counter() - start,
        call=call(
            "gx.analyze",
            call_of(context),
            outcome=outcome,
            attributes=attributes,
            split_by=split_by,
        ),
        notes=tuple(dict.fromkeys([*notes, *rough.notes])),
        positives=positives,
        **about_decision,
    )


def _examples(classes: Partition) -> tuple[Keys, list[str]]:
    size = min(EXAMPLES, classes.count, EXAMPLE_CELLS // (len(classes.attributes) + 1) + 2)
    tally, place = by_decisions(classes, range(len(classes.decisions))).tally, classes.place
    objects = np.sort(np.random.default_rng(0).choice(classes.count, size, replace=False))
    ends = place.xp.cumulative_sum(place.xp.reshape(tally.counts.T, (-1,)))
    decided, rows = np.divmod(
        to_host(place.xp.searchsorted(ends, place.put(objects), side="right")), len(classes)
    )
    texts = [
        own.text(tally.decisions.codes(at)[decided]).to_pylist()
        for at, own in enumerate(tally.decisions.levels)
    ]
    joined = list(map(", ".join, zip(*texts, strict=True))) or [""] * size
    return tally.keys.take(place.put(rows)).at(HOST).with_levels, joined


def _sample_notes(counts: Counts) -> list[str]:
    if not counts.sampled:
        return []
    return [
        "The distinct rows are too many to hold. So ids, cuts, the selection, the rules and the "
        f"held-out check come from a seeded sample of {counts.sampled:,} rows, and the number of "
        "classes, γ of all the attributes, significance and the reduct are left out. The evidence, "
        "the gains and the linear analysis are exact, from every row."
    ]


def _split_column(name: str | None, context: Context) -> str | None:
    if name is None:
        return None
    if not context.decisions:
        raise InputError("a held-out check needs a decision; name one")
    role = "attribute to split by (it is never used to predict, so do not ignore it)"
    found = find_names(name, context.attributes, role)
    if len(found) != 1:
        raise InputError("name one attribute to split by")
    return context.attributes[found[0]]
