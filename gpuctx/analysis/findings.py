"""What an analysis finds. `gpuctx.report` puts it into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpuctx.analysis.columns import ColumnFacts, column_facts
from gpuctx.analysis.importance import importance_of, possible_leaks
from gpuctx.analysis.redundancy import Redundancy, redundancy_of
from gpuctx.analysis.validation import HeldOut, split, validate
from gpuctx.bayes.evidence import attribute_evidence, evidence
from gpuctx.context.context import Context, as_context, rows_of
from gpuctx.errors import InputError
from gpuctx.linear.pca import PCA
from gpuctx.names import find_names
from gpuctx.roughsets.dependency import dependency_of, shuffled_dependency
from gpuctx.roughsets.discerning import Discerning
from gpuctx.roughsets.greedy import reduct_of
from gpuctx.selection.choosing import is_selectable, selection_of
from gpuctx.selection.discretize import with_cut_decisions
from gpuctx.selection.preparation import prepare
from gpuctx.selection.survey import surveys
from gpuctx.summaries.partition import Partition, partition, partition_rows
from gpuctx.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """Results that need a decision are None without one."""

    rows: int
    """The number of objects counted: weighted, and without those left out."""
    left_out: int
    attributes: tuple[str, ...]
    decisions: tuple[str, ...]
    classes: int
    """The number of classes over all the attributes, uncut."""
    columns: tuple[ColumnFacts, ...]
    """How each attribute that was asked about, and each decision, was read."""
    ids: tuple[str, ...]
    constants: tuple[str, ...]
    cuts: Mapping[str, tuple[float, ...]]
    cut_labels: Mapping[str, tuple[str, ...]]
    examined: tuple[str, ...]
    """The attributes asked for or, by default, all but the ids and constants."""
    outcomes: tuple[Any, ...]
    reduct: tuple[str, ...]
    pca: PCA | None
    redundancy: Redundancy | None
    backend: str
    notes: tuple[str, ...]
    positives: Mapping[Any, int]
    """The number of objects with each outcome that was asked about."""
    selected: tuple[str, ...] | None = None
    """The attributes whose classes `evidence` has."""
    was_selected: bool = False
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


def examine(
    data: Any, outcome: Any, attributes: str | Sequence[str] | None, split_by: str | None
) -> Findings:
    context, automatic = as_context(data), attributes is None
    narrowed, split_by = context.select(attributes), _split_column(split_by, context)
    counted = context if _is_a_value(outcome, context) else with_cut_decisions(context)
    apart = [split_by] if split_by and split_by not in narrowed.attributes else []
    uncut = partition(counted, None if automatic else [*narrowed.attributes, *apart])
    prepared = prepare(uncut.select(narrowed.attributes) if apart else uncut, cut_ids=not automatic)
    constants = prepared.constants if automatic else ()
    set_aside = {*prepared.ids, *constants}
    examined = tuple(name for name in narrowed.attributes if name not in set_aside)
    classes = prepared.classes.select(examined if set_aside else None)
    measured = narrowed.select([name for name in narrowed.attributes if name not in prepared.ids])

    reduct = reduct_of(classes)
    notes, positives, about_decision = [*context.notes], {}, dict[str, Any]()
    if context.decisions or outcome is not None:
        chosen = classes.events.find(outcome)
        counts = classes.positives(chosen)
        positives = {classes.outcomes[at]: count for at, count in zip(chosen, counts, strict=True)}
        selected = selection_of(classes) if automatic else examined
        shown = classes.select(selected)
        by_class, ranking = evidence(shown, outcome), importance_of(classes, measured)
        notes += [*by_class.notes, *ranking.notes]
        about_decision = {
            "selected": selected,
            "was_selected": automatic,
            "too_varied": _too_varied(classes) if automatic else (),
            "entropy_reduct": _entropy_reduct(classes, reduct),
            "selected_classes": len(shown),
            "evidence": by_class,
            "attribute_evidence": attribute_evidence(classes, outcome),
            "importance": ranking,
            "dependency": dependency_of(classes),
            "shuffled_dependency": shuffled_dependency(classes),
            "selected_dependency": dependency_of(shown),
            "selected_shuffled_dependency": shuffled_dependency(shown),
            "possible_leaks": possible_leaks(classes, outcome),
        }
        if parts := split(uncut, split_by):
            notes += parts.notes
            keys = "held_out", "raising_rules", "lowering_rules"
            about_decision.update(zip(keys, validate(parts, examined, outcome), strict=True))
    components = redundancy = None
    try:
        components, redundancy = redundancy_of(measured)
        notes += components.notes
    except InputError as error:  # the rest stands without them
        notes = [note for note in notes if not note.startswith("No linear")]
        notes.append(f"No linear analysis: {str(error).rstrip('.')}.")
    every = len(prepared.uncut) if automatic else len(partition_rows(rows_of(context), False))
    return Findings(
        rows=classes.count,
        left_out=classes.left_out,
        attributes=context.attributes,
        decisions=context.decisions,
        classes=every,
        columns=column_facts(prepared.uncut, rows_of(context).readings),
        ids=prepared.ids,
        constants=constants,
        cuts=prepared.classes.cuts,
        cut_labels={
            name: levels.cut_labels
            for name, levels in classes.levels.items()
            if levels.cuts is not None
        },
        examined=examined,
        outcomes=classes.outcomes,
        reduct=reduct,
        pca=components,
        redundancy=redundancy,
        backend=context.backend,
        notes=tuple(dict.fromkeys(notes)),
        positives=positives,
        **about_decision,
    )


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


def _too_varied(classes: Partition) -> tuple[str, ...]:
    return tuple(survey.name for survey in surveys(classes) if not is_selectable(survey))


def _entropy_reduct(classes: Partition, reduct: tuple[str, ...]) -> tuple[str, ...] | None:
    columns = [classes.attributes.index(name) for name in reduct]
    kept = Discerning.of(classes, "entropy").is_kept_by(columns)
    return None if kept else reduct_of(classes, "entropy")


def _is_a_value(outcome: Any, context: Context) -> bool:
    """Whether the outcome is one of the uncut decision's, which then must stay uncut."""
    if outcome is None:
        return False
    try:
        partition_rows(rows_of(context.select(()))).events.find(outcome)
    except InputError:
        return False
    return True
