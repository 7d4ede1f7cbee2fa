"""The most informative rules: IF a few attribute values THEN an outcome."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.bayes import ratios
from gpuctx.bayes.search import NO_VALUE, Search
from gpuctx.bayes.sets import Sets, check_confidence
from gpuctx.conditions.bitsets import Positions, first_passing, value_tests
from gpuctx.conditions.text import AND, clauses
from gpuctx.context.new_rows import matched_levels
from gpuctx.encoding.keys import Keys
from gpuctx.errors import InputError
from gpuctx.limits import MOST_RULE_LENGTH
from gpuctx.results.table import RowNumbers, Table, objects, stored
from gpuctx.results.text import label
from gpuctx.runtime.backend import Array, to_host
from gpuctx.runtime.fallback import falls_back
from gpuctx.selection.preparation import prepare
from gpuctx.summaries.counts.partition import Partition, partition


@falls_back
def rules(
    context: Any,
    outcome: Any,
    *,
    direction: str = "raise",
    max_length: int = 3,
    min_support: int = 5,
    top: int = 100,
    confidence: float = 0.95,
) -> Table:
    """Return the conjunctions of attribute values with the most information, best first.

    The table has the columns of `evidence`, and `length` and `sentence`. A rule is left out if
    one of its own shorter sub-rules moves the probability at least as far. Numbers are first cut
    into intervals, and ids are set aside.

    Args:
        outcome: One of the context's outcomes. It may be None if there is only one.
        direction: `"raise"` or `"lower"`: which way the rules move the outcome's probability.
        max_length: The most attribute values in a rule.
        min_support: The fewest objects that a rule may apply to.
        top: The most rules to return.
    """
    if direction not in ("raise", "lower"):
        raise InputError(f"unknown direction {direction!r}; choose from: raise, lower")
    limits = {"max_length": (max_length, 1), "min_support": (min_support, 0), "top": (top, 1)}
    for name, (value, least) in limits.items():
        if not (isinstance(value, numbers.Integral) and value >= least):
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}")
    check_confidence(confidence)
    classes = prepare(context, cut_decisions=False).informative
    position = classes.events.find_one(outcome)
    if min(max_length, len(classes.attributes)) > MOST_RULE_LENGTH:
        raise InputError(
            f"max_length is {max_length:,}, and the limit is {MOST_RULE_LENGTH}; lower it"
        )
    limits_given = int(max_length), int(min_support), int(top)
    return Rules.of(classes, position, direction == "lower", *limits_given).table(confidence)


@dataclass(frozen=True)
class Rules:
    classes: Partition
    outcome: int
    values: np.ndarray  # of each rule, as entries of the margins
    support: np.ndarray
    hits: np.ndarray
    searched: int  # the length up to which every rule was a candidate

    @classmethod
    def of(
        cls,
        classes: Partition,
        outcome: int,
        lower: bool,
        longest: int,
        support: int,
        top: int,
        patience: float = math.inf,
        commonest: float = 1,
        shared: Positions | None = None,
    ) -> "Rules":
        longest = max(1, min(longest, len(classes.attributes)))
        search = Search(classes, outcome, lower, longest, support, top)
        searched, best = search.run(patience, commonest, shared), search.best
        hits = best.misses if lower else best.hits
        return cls(classes, outcome, best.values, best.hits + best.misses, hits, searched)

    def table(self, confidence: float = 0.95, searches: int = 1) -> Table:
        """Return the rules, with q values that allow for so many searches of this size."""
        lengths, candidates = (self.values != NO_VALUE).sum(axis=1), searches * self._candidates()
        sets = Sets(self.classes, self.support, self.hits[:, None], [self.outcome], candidates)

        def first_row(rows: RowNumbers) -> Array:
            tally, margins = partition(self.classes).tally, self.classes.margins
            values = self._filled[sets.owners(rows)]
            columns, codes = margins.attributes[values.ravel()], margins.codes[values.ravel()]
            tests = value_tests(tally.classes, columns, codes).reshape(*values.shape, 3)
            return first_passing(tally.classes.words, tally.first_rows, tests)

        def sentence(rows: RowNumbers) -> np.ndarray:
            ls, ln = (sets.column(r)(rows) for r in (ratios.sufficiency, ratios.necessity))
            return objects(list(map(self._sentence, sets.owners(rows), ls, ln)))

        conditions = objects([AND.join(parts) for parts in self._clauses])
        leading = {"first_row": first_row, "condition": stored(conditions)}
        trailing = {"length": stored(lengths), "sentence": sentence}
        return sets.table(leading, trailing, confidence=confidence)

    def counted_in(self, other: Partition, positions: Positions) -> tuple[np.ndarray, np.ndarray]:
        """Return each rule's support and hits among other objects, with the same outcomes.

        The positions are those of the others' counts.
        """
        if not len(self.values):
            return self.support[:0], self.hits[:0]
        margins, keys, put = self.classes.margins, other.tally.classes, other.place.put
        entries, members = np.unique(self._filled, return_inverse=True)
        columns = [keys.names.index(margins.names[at]) for at in margins.attributes[entries]]
        codes = np.array([self._code_in(keys, *at) for at in zip(columns, entries, strict=True)])
        tests = value_tests(keys, np.array(columns), codes.clip(0))
        tests[codes < 0, 1:] = 0, 1  # which no key passes
        kernels = positions.kernels(64 * len(entries))
        objects = positions.bitsets(keys.words, tests, kernels)
        starts = np.arange(0, members.size + 1, members.shape[1])
        counts = to_host(objects.cover(put(members.astype(np.int32).ravel()), put(starts), kernels))
        return counts.sum(axis=1), other.hits(counts, [self.outcome])[:, 0]

    def _code_in(self, keys: Keys, column: int, entry: int) -> int:
        """Return the code that an entry of the margins has in other keys, or -1 if it has none."""
        margins, levels = self.classes.margins, keys.levels[column]
        own = margins.levels[margins.attributes[entry]]
        code = int(matched_levels(keys.names[column], levels, own)[margins.codes[entry]])
        return code if code < len(levels) else -1

    @property
    def _filled(self) -> np.ndarray:
        """The rules' values, with a short rule's first again in place of those that it lacks."""
        return np.where(self.values == NO_VALUE, self.values[:, :1], self.values)

    def _candidates(self) -> float:
        """Return the number of conjunctions of values of different attributes, up to `searched`."""
        by_length = np.append(1.0, np.zeros(self.searched))
        for values in np.bincount(self.classes.margins.attributes).tolist():
            by_length[1:] += values * by_length[:-1]
        return float(by_length[1:].sum())

    @cached_property
    def _clauses(self) -> list[list[str]]:
        margins, used = self.classes.margins, self.values != NO_VALUE
        names = pa.array(self.classes.attributes, pa.large_string())
        entries = self.values[used]
        texts = iter(
            clauses(names.take(margins.attributes[entries]), margins.text(entries)).to_pylist()
        )
        return [[next(texts) for _ in range(length)] for length in used.sum(axis=1)]

    def _sentence(self, rule: int, ls: float, ln: float) -> str:
        then = outcome_text(self.classes.outcomes[self.outcome], self.classes.decisions)
        then += " is less likely" if ls < 1 else ""
        return (
            f"IF {' AND '.join(self._clauses[rule])} THEN {then} (LS {_short(ls)}, LN {_short(ln)})"
        )


def outcome_text(outcome: Any, decisions: Sequence[str]) -> str:
    """Return an outcome's name, which for a binary decision is the decision's own."""
    column, value = outcome if isinstance(outcome, tuple) else (decisions[0], outcome)
    return str(column) if value is True else label(outcome)


def _short(ratio: float) -> str:
    if math.isinf(ratio):
        return "∞"
    return f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.{2 if ratio < 0.95 else 3}g}"
