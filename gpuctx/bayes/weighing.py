"""The columns that every table of evidence has, from the counts of its sets of objects."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from gpuctx.backend import Array, to_host
from gpuctx.bayes import ratios
from gpuctx.bayes.intervals import Proportion, lower_limit, upper_limit
from gpuctx.bayes.ratios import Contingency
from gpuctx.bayes.significance import p_values, q_values
from gpuctx.errors import InputError
from gpuctx.kernels import choose
from gpuctx.kernels.threads import by_slices
from gpuctx.summaries.indicator import row_sums
from gpuctx.summaries.partition import Partition
from gpuctx.table import Column, Rows, Table, objects
from gpuctx.text import label, plural

Formula: TypeAlias = Callable[[Contingency], Array]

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

    def owners(self, rows: Rows) -> Array:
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
        int64 = self.classes.place.xp.int64
        present: Formula = ratios.probability
        absent: Formula = ratios.probability_if_absent
        if prior is not None:
            present = _with_prior(float(prior), ratios.sufficiency)
            absent = _with_prior(float(prior), ratios.necessity)
        columns = {
            **leading,
            "outcome": self._outcome,
            "support": self.column(lambda table: table.support, int64),
            "hits": self.column(lambda table: table.hits, int64),
            "probability": self.column(present),
            "probability_if_absent": self.column(absent),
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
        place, home = self.classes.place, self.classes.home
        return Table(columns, len(self), place, home, (*self._notes(), *notes), UNPRINTED)

    def column(self, formula: Formula, dtype: Any = None) -> Column:
        xp = self.classes.place.xp
        dtype = dtype or xp.float64

        def evaluate(support: Array, hits: Array, positives: Array) -> Array:
            values = formula(self._contingency(support, hits, positives))
            if values.shape != hits.shape or values.dtype != dtype:
                values = xp.astype(xp.broadcast_to(values, hits.shape), dtype)
            return xp.reshape(values, (-1,))

        def compute(rows: Rows) -> Array:
            if rows is not None:
                return evaluate(*self._counts(rows))
            overall = self._positives[None, :]
            return by_slices(
                lambda span: evaluate(self.support[span, None], self.hits[span, :], overall),
                self.hits,
            )

        return compute

    @cached_property
    def _positives(self) -> Array:
        return self.classes.place.put(np.array(self.classes.positives(self.outcomes), np.int64))

    def _numbered(self, rows: Rows) -> Array:
        return self.classes.place.arange(len(self)) if rows is None else rows

    def _counts(self, rows: Rows) -> tuple[Array, Array, Array]:
        """Return the support, hits and positives of some rows of the table."""
        xp, width = self.classes.place.xp, len(self.outcomes)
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

    def _contingency(self, *counts: Array) -> Contingency:
        xp = self.classes.place.xp
        support, hits, positives = (xp.astype(count, xp.float64) for count in counts)
        return Contingency(support, hits, positives, float(self.classes.count))

    def _distinct(self, rows: Rows) -> tuple[Contingency, Array]:
        """Return the distinct two-by-two tables of some rows, and which is each row's.

        There are few, however many rows there are, because the counts must fit in one total.
        """
        place, counts = self.classes.place, self._counts(rows)
        xp, length = place.xp, counts[0].shape[0]
        labels = firsts = place.arange(0)
        if length:
            words = xp.astype(xp.stack(counts, axis=1), xp.uint64)
            labels, firsts = choose(place, length, 3).group(words)
        return self._contingency(*(xp.take(count, firsts) for count in counts)), labels

    def _limit(
        self,
        limit: Callable[[Proportion, Proportion, float], Array],
        proportions: Callable[[Contingency], tuple[Proportion, Proportion]],
        confidence: float,
    ) -> Column:
        def compute(rows: Rows) -> Array:
            table, labels = self._distinct(rows)
            (x1, n1), (x2, n2) = proportions(table)
            limits = by_slices(
                lambda at: limit((x1[at], n1[at]), (x2[at], n2[at]), confidence), x1[:, None]
            )
            return self.classes.place.xp.take(limits, labels)

        return compute

    def _tested(self, rows: Rows) -> tuple[np.ndarray, Array]:
        table, labels = self._distinct(rows)
        counts = (to_host(count) for count in (table.support, table.hits, table.positives))
        return p_values(Contingency(next(counts), next(counts), next(counts), table.total)), labels

    def _p_value(self, rows: Rows) -> Array:
        place, (p, labels) = self.classes.place, self._tested(rows)
        return place.xp.take(place.put(p), labels)

    @cached_property
    def _adjusted(self) -> tuple[Array, Array]:
        p, labels = self._tested(None)
        repeats = np.bincount(to_host(labels), minlength=len(p))
        return self.classes.place.put(q_values(p, repeats, self.candidates or len(self))), labels

    def _q_value(self, rows: Rows) -> Array:
        xp, (q, labels) = self.classes.place.xp, self._adjusted
        return xp.take(q, labels if rows is None else xp.take(labels, rows))

    def _outcome(self, rows: Rows) -> Any:
        names = [self.classes.outcomes[outcome] for outcome in self.outcomes]
        events = to_host(self._numbered(rows) % len(names))
        if isinstance(names[0], tuple):
            return objects(names)[events]
        past_int64 = any(isinstance(name, int) and name >= 2**63 for name in names)
        return pa.array(names, pa.uint64() if past_int64 else None).take(events)

    def _notes(self) -> list[str]:
        classes = self.classes
        left_out = f"Left out: {plural(classes.left_out, 'row')} with a missing decision."
        return [left_out] * bool(classes.left_out) + [
            f"The outcome {label(classes.outcomes[outcome])} holds for "
            f"{'every' if count else 'no'} object, so its ratios are undefined (NaN)."
            for outcome, count in zip(self.outcomes, classes.positives(self.outcomes), strict=True)
            if count in (0, classes.count)
        ]


def _present(table: Contingency) -> tuple[Proportion, Proportion]:
    return (table.hits, table.positives), (table.misses, table.negatives)


def _absent(table: Contingency) -> tuple[Proportion, Proportion]:
    positives, negatives = table.positives, table.negatives
    return (positives - table.hits, positives), (negatives - table.misses, negatives)


def _with_prior(prior: float, ratio: Formula) -> Formula:
    return lambda table: ratios.update(prior, ratio(table))
