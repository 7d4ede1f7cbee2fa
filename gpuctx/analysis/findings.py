"""What an analysis finds. `gpuctx.report` puts it into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpuctx.bayes.evidence import attribute_evidence, evidence
from gpuctx.context.context import as_context
from gpuctx.errors import InputError
from gpuctx.linear.pca import PCA, pca
from gpuctx.summaries.partition import partition
from gpuctx.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    rows: int
    """The number of objects counted: weighted, and without those left out."""
    left_out: int
    attributes: tuple[str, ...]
    decisions: tuple[str, ...]
    classes: int
    """The number of classes over all the attributes."""
    examined: tuple[str, ...]
    """The attributes that the evidence and the components are about."""
    examined_classes: int
    outcomes: tuple[Any, ...]
    positives: Mapping[Any, int]
    """The number of objects with each outcome that was asked about."""
    evidence: Table | None
    attribute_evidence: Table | None
    pca: PCA | None
    backend: str
    notes: tuple[str, ...]


def examine(data: Any, outcome: Any, attributes: str | Sequence[str] | None) -> Findings:
    context = as_context(data)
    narrowed = context.select(attributes)
    everything = partition(context)
    classes = everything.select(attributes)
    notes, by_class, by_value, positives = [*context.notes], None, None, {}
    if context.decisions or outcome is not None:
        chosen = classes.events.find(outcome)
        counts = classes.positives(chosen)
        positives = {classes.outcomes[at]: count for at, count in zip(chosen, counts, strict=True)}
        by_class, by_value = evidence(classes, outcome), attribute_evidence(classes, outcome)
        notes += by_class.notes
    try:
        components = pca(narrowed)
        notes += components.notes
    except InputError as error:  # the evidence stands without them
        components = None
        notes.append(f"No principal components: {str(error).rstrip('.')}.")
    return Findings(
        rows=classes.count,
        left_out=classes.left_out,
        attributes=context.attributes,
        decisions=context.decisions,
        classes=len(everything),
        examined=narrowed.attributes,
        examined_classes=len(classes),
        outcomes=classes.outcomes,
        positives=positives,
        evidence=by_class,
        attribute_evidence=by_value,
        pca=components,
        backend=context.backend,
        notes=tuple(notes),
    )
