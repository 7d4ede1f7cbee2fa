"""The columns that every table of evidence has, from the counts of its sets of objects."""

import functools
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from gpuctx.bayes import ratios
from gpuctx.bayes.intervals import Proportion, lower_limit, upper_limit
from gpuctx.bayes.ratios import Contingency
from gpuctx.bayes.significance import p_values, q_values
from gpuctx.errors import InputError
from gpuctx.kernels import choose
from gpuctx.results.table import Column, RowNumbers, Table, objects
from gpuctx.results.text import label, plural
from gpuctx.runtime.backend import Array, Place, namespace, place_of, to_host, to_hosts
from gpuctx.runtime.threads import by_slices
from gpuctx.summaries.counts.indicator import Indicator, row_sums
from gpuctx.summaries.counts.partition import Partition

Measure: TypeAlias = Callable[..., Array]
"""A function of a `Contingency` and any numbers, cell by cell."""

UNPRINTED = (
    "probability_if_absent", "ls_low", "ls_high", "ln_low", "ln_high", "p_value",
    "log_ls", "log_ln", "contrast", "sentence",
)  # fmt: skip


def check_confidence(confidence: float) -> None:
    if not (isinstance(confidence, numbers.Real) and 0 < float(confidence) < 1):
        raise InputError(f"the confidence must lie between 0 and 1, not {confidence!r}")


@dataclass(frozen=True)
class Sets:
    """Sets of objects to weigh as evidence. Each takes one row of a table for each outcome."""

    classes: Partition
    support: Array
    hits: Array  # sets × outcomes
    outcomes: Sequence[int]
    candidates: float | None = None  # how many tests these were picked from, if they were

    @classmethod
    def of(cls, classes: Partition, counts: Array, outcomes: Sequence[int]) -> "Sets":
        """Return sets, given their counts by combination of decisions."""
        return cls(classes, row_sums(counts), classes.hits(counts, outcomes), outcomes)

    def __len__(self) -> int:
        return int(self.support.shape[0]) * len(self.outcomes)

    @property
    def place(self) -> Place:
        return place_of(self.support)

    def owners(self, rows: RowNumbers) -> Array:
        """Return the set that each row of the table is about."""
        return self._numbered(rows) // len(self.outcomes)

    def table(
        self,
        leading: Mapping[str, Column],
        trailing: Mapping[str, Column] | None = None,
        *,
        prior: float | None = None,
        confidence: float = 0.95,
        notes: Sequence[str] = (),
    ) -> Table:
        present, absent = map(self.column, (ratios.probability, ratios.probability_if_absent))
        if prior is not None:
            present, absent = (
                self.column(after, float(prior)) for after in (_if_present, _if_absent)
            )
        columns = {
            **leading,
            "outcome": self._outcome,
            "support": self._count(0),
            "hits": self._count(1),
            "probability": present,
            "probability_if_absent": absent,
            "ls": self.column(ratios.sufficiency),
            "ln": self.column(ratios.necessity),
            "information": self.column(ratios.information),
            "ls_low": self._limit(lower_limit, _present, float(confidence)),
            "ls_high": self._limit(upper_limit, _present, float(confidence)),
            "ln_low": self._limit(lower_limit, _absent, float(confidence)),
            "ln_high": self._limit(upper_limit, _absent, float(confidence)),
            "p_value": self._p_value,
            "q_value": self._q_value,
            **(trailing or {}),
        }
        if self.classes.named and "first_row" in leading:
            columns["first_object"] = lambda rows: self.classes.names_of(leading["first_row"](rows))
        notes = (*self._notes(), *notes)
        return Table(columns, len(self), self.place, self.classes.home, notes, UNPRINTED)

    def column(self, formula: Measure, *numbers: float) -> Column:
        """The formula must be the same object each time, since a GPU compiles it."""
        fused = choose(self.place, 0, 0).fused(_of_counts(formula))

        def evaluate(*counts: Array) -> Array:
            return self.place.xp.reshape(fused(*counts, float(self.classes.count), *numbers), (-1,))

        def compute(rows: RowNumbers) -> Array:
            if rows is not None:
                return evaluate(*self._counts(rows))
            overall = self._positives[None, :]
            return by_slices(
                lambda span: evaluate(self.support[span, None], self.hits[span, :], overall),
                self.hits,
            )

        return compute

    def _count(self, which: int) -> Column:
        return lambda rows: self.place.xp.asarray(self._counts(rows)[which], copy=True)

    @functools.cached_property
    def _positives(self) -> Array:
        return self.place.put(np.array(self.classes.positives(self.outcomes), np.int64))

    def _numbered(self, rows: RowNumbers) -> Array:
        return self.place.arange(len(self)) if rows is None else rows

    def _counts(self, rows: RowNumbers) -> tuple[Array, Array, Array]:
        """Return the support, hits and positives of some rows of the table."""
        xp, width = self.place.xp, len(self.outcomes)
        if rows is None:
            whole = xp.broadcast_arrays(self.support[:, None], self.hits, self._positives[None, :])
            support, hits, positives = (xp.reshape(counts, (-1,)) for counts in whole)
            return support, hits, positives
        sets, events = rows // width, rows % width
        return (
            xp.take(self.support, sets),
            self.hits[sets, events],
            xp.take(self._positives, events),
        )

    def _distinct(self, rows: RowNumbers) -> tuple[Contingency, Array]:
        """Return the distinct two-by-two tables of some rows, on the host, and each row's.

        There are few, however many rows there are, because the counts must fit in one total.
        """
        place, counts = self.place, self._counts(rows)
        xp, length = place.xp, counts[0].shape[0]
        labels = firsts = place.arange(0)
        if length:
            words = xp.astype(xp.stack(counts, axis=1), xp.uint64)
            labels, firsts = choose(place, length, 3).group(words)
        support, hits, positives = to_hosts(*(xp.take(count, firsts) for count in counts))
        return _contingency(support, hits, positives, float(self.classes.count)), labels

    def _limit(
        self,
        limit: Callable[[Proportion, Proportion, float], Array],
        proportions: Callable[[Contingency], tuple[Proportion, Proportion]],
        confidence: float,
    ) -> Column:
        def compute(rows: RowNumbers) -> Array:
            table, labels = self._distinct(rows)
            (x1, n1), (x2, n2) = proportions(table)
            limits = by_slices(
                lambda at: limit((x1[at], n1[at]), (x2[at], n2[at]), confidence), x1[:, None]
            )
            return self.place.xp.take(self.place.put(limits), labels)

        return compute

    def _tested(self, rows: RowNumbers) -> tuple[np.ndarray, Array]:
        table, labels = self._distinct(rows)
        return p_values(table), labels

    def _p_value(self, rows: RowNumbers) -> Array:
        place, (p, labels) = self.place, self._tested(rows)
        return place.xp.take(place.put(p), labels)

    @functools.cached_property
    def _adjusted(self) -> tuple[Array, Array]:
        p, labels = self._tested(None)
        kernels = choose(self.place, len(self), 0)
        repeats = to_host(Indicator(labels, len(p), kernels).T @ Indicator(None, 1, kernels))[:, 0]
        return self.place.put(q_values(p, repeats, self.candidates or len(self))), labels

    def _q_value(self, rows: RowNumbers) -> Array:
        xp, (q, labels) = self.place.xp, self._adjusted
        return xp.take(q, labels if rows is None else xp.take(labels, rows))

    def _outcome(self, rows: RowNumbers) -> Any:
        names = [self.classes.outcomes[outcome] for outcome in self.outcomes]
        events = to_host(self._numbered(rows) % len(names))
        if isinstance(names[0], tuple):
            return objects(names)[events]
        past_int64 = any(isinstance(name, int) and name >= 2**63 for name in names)
        return pa.array(names, pa.uint64() if past_int64 else None).take(events)

    def _notes(self) -> list[str]:
        classes = self.classes
        left_out = f"Left out: {plural(classes.left_out, 'row')} with a missing decision."
        return ([left_out] if classes.left_out else []) + [
            f"The outcome {label(classes.outcomes[outcome])} holds for "
            f"{'every' if count else 'no'} object, so its ratios are undefined (NaN)."
            for outcome, count in zip(self.outcomes, classes.positives(self.outcomes), strict=True)
            if count in (0, classes.count)
        ]


def _contingency(support: Array, hits: Array, positives: Array, total: float) -> Contingency:
    xp = namespace(support)
    support, hits, positives = (xp.astype(n, xp.float64) for n in (support, hits, positives))
    return Contingency(support, hits, positives, total)


@functools.cache
def _of_counts(formula: Measure) -> Callable[..., Array]:
    def of_counts(
        support: Array, hits: Array, positives: Array, total: float, *numbers: float
    ) -> Array:
        return formula(_contingency(support, hits, positives, total), *numbers)

    return of_counts


def _present(table: Contingency) -> tuple[Proportion, Proportion]:
    return (table.hits, table.positives), (table.misses, table.negatives)


def _absent(table: Contingency) -> tuple[Proportion, Proportion]:
    positives, negatives = table.positives, table.negatives
    return (positives - table.hits, positives), (negatives - table.misses, negatives)


def _if_present(table: Contingency, prior: float) -> Array:
    return ratios.update(prior, ratios.sufficiency(table))


def _if_absent(table: Contingency, prior: float) -> Array:
    return ratios.update(prior, ratios.necessity(table))
