"""Replacing each value by its weight of evidence."""

import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuctx.context.context import Context
from gpuctx.context.new_rows import Origin, matched_codes
from gpuctx.encoding.keys import concatenate
from gpuctx.errors import InputError
from gpuctx.prediction.chain import best_smoothing
from gpuctx.prediction.folds import Folds
from gpuctx.runtime.backend import HOST
from gpuctx.selection.preparation import prepare
from gpuctx.selection.scores import SMOOTHING
from gpuctx.selection.survey import Survey, surveys
from gpuctx.summaries.counts.splits import by_decisions

# The last, next to none, suits an attribute whose every value settles the decision.
CHOICES = np.append(SMOOTHING[::-1], 1e-9)


@dataclass(frozen=True)
class Encoding:
    """The counts of each attribute's values, by the values of one decision in their order."""

    surveys: tuple[Survey, ...]
    cuts: dict[str, tuple[float, ...]]
    totals: np.ndarray
    origin: Origin

    @classmethod
    def of(cls, context: Context) -> "Encoding":
        classes = by_decisions(prepare(context, cut_decisions=False, exact_ids=True).classes, [0])
        return cls(tuple(surveys(classes)), classes.cuts, classes.tally.totals, Origin.of(context))

    def encode(self, data: Any) -> np.ndarray:
        tables = (self._weights(survey.by_code(), survey) for survey in self.surveys)
        return np.hstack(
            [t.take(c, axis=0) for t, c in zip(tables, self._codes(data), strict=True)]
        )

    def out_of_fold(self, data: Context, values: np.ndarray, folds: int, seed: int) -> np.ndarray:
        """Encode the rows that were fitted to, given the position of each one's decision value."""
        if not (isinstance(folds, numbers.Integral) and folds >= 2):
            raise InputError(f"cv must be a whole number of folds, 2 or more, not {folds!r}")
        dealt = Folds.of(values, seed, int(folds))
        # Scaled up to the whole table, so that smoothing weighs as it does for new rows.
        scales = self.totals / dealt.without_own(self.totals[None, :]).clip(1)
        return np.hstack(
            [
                self._weights(dealt.without_own(survey.by_code(), codes) * scales, survey)
                for survey, codes in zip(self.surveys, self._codes(data), strict=True)
            ]
        )

    def _weights(self, counts: np.ndarray, survey: Survey) -> np.ndarray:
        """Return ln LS, smoothed as suits the attribute, and no further from 0 than ln N."""
        total, support = self.totals.sum(), (counts @ np.ones(len(self.totals)))[:, None]
        if len(self.totals) == 1:
            return np.zeros((len(counts), 1))
        smoothing, _ = best_smoothing(survey.counts, self.totals / total, CHOICES)
        shown = slice(int(len(self.totals) == 2), None)
        hits, positives = counts[:, shown], self.totals[shown]
        present = hits / positives + smoothing / total
        absent = (support - hits).clip(0) / (total - positives) + smoothing / total
        return np.asarray(np.log((present / absent).clip(1 / total, total)))

    def _codes(self, data: Any) -> Iterator[np.ndarray]:
        names = [survey.name for survey in self.surveys]
        rows = self.origin.new_rows(data, names, self.cuts, "encode")
        visits = rows.visit(lambda block: block.keys(block.attributes).at(HOST))
        keys = concatenate([visit.result for visit in visits if visit.result is not None])
        return (matched_codes(keys, survey.name, survey.levels) for survey in self.surveys)
