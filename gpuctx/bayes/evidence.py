"""Tables of evidence: for each class, and for each attribute value."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.backend import HOST, Array, to_host
from gpuctx.bayes import ratios
from gpuctx.bayes.conditions import clauses, conditions
from gpuctx.bayes.ratios import Contingency
from gpuctx.errors import InputError
from gpuctx.kernels.threads import by_slices
from gpuctx.summaries.indicator import row_sums
from gpuctx.summaries.margins import Margins
from gpuctx.summaries.partition import Partition, partition
from gpuctx.table import Column, Rows, Table, objects
from gpuctx.text import label, plural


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
        match: `"exact"`: the evidence is being in the class itself.
        prior: A prior for each outcome shown, in place of its share of the data. It changes
            `probability` and `probability_if_absent`, and nothing else.
        confidence: The level of interval columns. The table has none yet.
    """
    if match != "exact":
        raise InputError(f"unknown match {match!r}; choose from: exact")
    if prior is not None and not (isinstance(prior, numbers.Real) and 0 <= float(prior) <= 1):
        raise InputError(f"the prior must be one probability, from 0 to 1, not {prior!r}")
    if not (isinstance(confidence, numbers.Real) and 0 < float(confidence) < 1):
        raise InputError(f"the confidence must lie between 0 and 1, not {confidence!r}")
    classes = partition(context, attributes)
    sets = _Sets(classes, classes.tally.counts, classes.events.find(outcome))
    xp, keys = classes.place.xp, classes.tally.classes

    def first_row(rows: Rows) -> Array:
        return xp.take(classes.tally.first_rows, sets.owners(rows))

    def condition(rows: Rows) -> pa.Array:
        return conditions(keys.take(sets.owners(rows)).at(HOST))

    return sets.table({"first_row": first_row, "condition": condition}, prior)


def attribute_evidence(context: Any, outcome: Any = None) -> Table:
    """Return a row for each attribute, value and outcome, with the columns of `evidence`.

    The evidence is having that value. `attribute` and `value` stand in place of `first_row`.
    """
    classes = partition(context)
    chosen = classes.events.find(outcome)
    margins = Margins.of(classes.tally)
    sets = _Sets(classes, margins.counts, chosen)

    def attribute(rows: Rows) -> pa.Array:
        owners = margins.attributes[to_host(sets.owners(rows))]
        return pa.array(classes.attributes, pa.large_string()).take(owners)

    def value(rows: Rows) -> np.ndarray:
        return margins.values(to_host(sets.owners(rows)))

    def condition(rows: Rows) -> pa.Array:
        return clauses(attribute(rows), margins.text(to_host(sets.owners(rows))))

    return sets.table({"attribute": attribute, "value": value, "condition": condition})


@dataclass(frozen=True)
class _Sets:
    """Sets of objects to weigh as evidence. Each takes one row of a table for each outcome."""

    classes: Partition
    counts: Array  # sets × combinations of decisions
    outcomes: Sequence[int]

    def __len__(self) -> int:
        return int(self.counts.shape[0]) * len(self.outcomes)

    def owners(self, rows: Rows) -> Array:
        """Return the set that each row of the table is about."""
        return self._numbered(rows) // len(self.outcomes)

    def _numbered(self, rows: Rows) -> Array:
        return self.classes.place.arange(len(self)) if rows is None else rows

    def table(self, leading: dict[str, Column], prior: float | None = None) -> Table:
        classes, place = self.classes, self.classes.place
        xp, width, total = place.xp, len(self.outcomes), classes.count
        names = [classes.outcomes[outcome] for outcome in self.outcomes]
        positives = classes.positives(self.outcomes)
        support, hits = row_sums(self.counts), classes.hits(self.counts, self.outcomes)
        overall = place.put(np.array(positives, np.float64))

        def column(formula: Callable[[Contingency], Array], dtype: Any = xp.float64) -> Column:
            def evaluate(support: Array, hits: Array, positives: Array) -> Array:
                support, hits = xp.astype(support, xp.float64), xp.astype(hits, xp.float64)
                values = formula(Contingency(support, hits, positives, float(total)))
                if values.shape != hits.shape or values.dtype != dtype:
                    values = xp.astype(xp.broadcast_to(values, hits.shape), dtype)
                return xp.reshape(values, (-1,))

            def compute(rows: Rows) -> Array:
                if rows is None:
                    return by_slices(
                        lambda span: evaluate(support[span, None], hits[span, :], overall[None, :]),
                        hits,
                    )
                sets, events = rows // width, rows % width
                return evaluate(
                    xp.take(support, sets), hits[sets, events], xp.take(overall, events)
                )

            return compute

        def outcome(rows: Rows) -> Any:
            events = to_host(self._numbered(rows) % width)
            return (
                objects(names)[events]
                if isinstance(names[0], tuple)
                else _as_arrow(names).take(events)
            )

        present: Callable[[Contingency], Array] = ratios.probability
        absent: Callable[[Contingency], Array] = ratios.probability_if_absent
        if prior is not None:
            present = _with_prior(float(prior), ratios.sufficiency)
            absent = _with_prior(float(prior), ratios.necessity)
        columns = {
            **leading,
            "outcome": outcome,
            "support": column(lambda table: table.support, xp.int64),
            "hits": column(lambda table: table.hits, xp.int64),
            "probability": column(present),
            "probability_if_absent": column(absent),
            "ls": column(ratios.sufficiency),
            "ln": column(ratios.necessity),
            "information": column(ratios.information),
        }
        notes = [
            f"The outcome {label(name)} holds for {'every' if count else 'no'} object, "
            "so its ratios are undefined (NaN)."
            for name, count in zip(names, positives, strict=True)
            if count in (0, total)
        ]
        return Table(columns, len(self), place, classes.home, (*left_out_notes(classes), *notes))


def _as_arrow(names: Sequence[Any]) -> pa.Array:
    past_int64 = any(isinstance(name, int) and name >= 2**63 for name in names)
    return pa.array(names, pa.uint64() if past_int64 else None)


def _with_prior(
    prior: float, ratio: Callable[[Contingency], Array]
) -> Callable[[Contingency], Array]:
    return lambda table: ratios.update(prior, ratio(table))


def left_out_notes(classes: Partition) -> list[str]:
    rows = plural(classes.left_out, "row")
    return [f"Left out: {rows} with a missing decision."] if classes.left_out else []
