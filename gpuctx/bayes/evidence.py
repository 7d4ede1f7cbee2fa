"""Tables of evidence: for each class, and for each attribute value."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.bayes import ratios
from gpuctx.bayes.sets import Sets, check_confidence
from gpuctx.conditions.extents import binary_columns, extent_counts
from gpuctx.conditions.text import clauses, conditions
from gpuctx.errors import InputError
from gpuctx.results.table import Column, RowNumbers, Table, remade_by
from gpuctx.runtime.backend import HOST, Array, to_host
from gpuctx.runtime.fallback import falls_back
from gpuctx.summaries.counts.margins import Margins
from gpuctx.summaries.counts.partition import Partition, partition


@falls_back
def evidence(
    context: Any,
    outcome: Any = None,
    *,
    attributes: str | Sequence[str] | None = None,
    match: str = "exact",
    prior: float | None = None,
    confidence: float = 0.95,
) -> Table:
    """Return a row for each class and outcome, in class order, with its ratios LS and LN.

    Args:
        context: A context or its partition.
        outcome: One of the context's outcomes, or None for all.
        attributes: The attributes that define the classes, or None for all.
        match: With `"exact"` the evidence is being in the class itself. With `"extent"` it is
            having all that the class has: its 1s in binary attributes, and its values in others.
        prior: A prior for each outcome shown, in place of its share of the data. It changes
            `probability` and `probability_if_absent`, and nothing else.
        confidence: The level of the intervals.
    """
    if match not in ("exact", "extent"):
        raise InputError(f"unknown match {match!r}; choose from: exact, extent")
    if prior is not None and not (isinstance(prior, numbers.Real) and 0 <= float(prior) <= 1):
        raise InputError(f"the prior must be one probability, from 0 to 1, not {prior!r}")
    check_confidence(confidence)
    classes = partition(context, attributes)
    outcomes, tally = classes.events.find(outcome), classes.tally
    binary = binary_columns(tally.classes) if match == "extent" else {}
    sets = Sets.of(classes, extent_counts(tally, binary) if binary else tally.counts, outcomes)
    table = sets.table(class_columns(sets, binary), prior=prior, confidence=confidence)
    return remade_by(
        table, lambda: evidence(classes, outcome, match=match, prior=prior, confidence=confidence)
    )


def class_columns(sets: Sets, only_ones: dict[int, int] | None = None) -> dict[str, Column]:
    """Return the columns that say which class each row is about."""
    tally, xp = sets.classes.tally, sets.classes.place.xp

    def first_row(rows: RowNumbers) -> Array:
        return xp.take(tally.first_rows, sets.owners(rows))

    def condition(rows: RowNumbers) -> pa.Array:
        keys = tally.classes if only_ones else tally.keys  # the codes of the 1s need all levels
        keys = keys.take(sets.owners(rows)).at(HOST).with_levels
        return conditions(
            keys, {at: keys.codes(at) == one for at, one in (only_ones or {}).items()}
        )

    return {"first_row": first_row, "condition": condition}


@falls_back
def attribute_evidence(context: Any, outcome: Any = None, *, confidence: float = 0.95) -> Table:
    """Return a row for each attribute, value and outcome, with the columns of `evidence`.

    The evidence is having that value. `attribute` and `value` stand in place of `first_row`.
    The weights of evidence are `log_ls`, `log_ln` and their difference, `contrast`.
    """
    check_confidence(confidence)
    classes = partition(context)
    return margin_evidence(classes, classes.margins, outcome, confidence)


def margin_evidence(
    classes: Partition, margins: Margins, outcome: Any, confidence: float = 0.95
) -> Table:
    """Weigh attribute values, given any partition of the same objects."""
    sets = Sets.of(classes, margins.counts, classes.events.find(outcome))

    def attribute(rows: RowNumbers) -> pa.Array:
        owners = margins.attributes[to_host(sets.owners(rows))]
        return pa.array(margins.names, pa.large_string()).take(owners)

    def value(rows: RowNumbers) -> np.ndarray:
        return margins.values(to_host(sets.owners(rows)))

    def condition(rows: RowNumbers) -> pa.Array:
        return clauses(attribute(rows), margins.text(to_host(sets.owners(rows))))

    weights = {
        "log_ls": sets.column(ratios.log_sufficiency),
        "log_ln": sets.column(ratios.log_necessity),
        "contrast": sets.column(ratios.contrast),
    }
    leading = {"attribute": attribute, "value": value, "condition": condition}
    return sets.table(leading, weights, confidence=confidence)
