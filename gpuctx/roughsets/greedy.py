"""One reduct, found greedily."""

import math
import numbers
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

from gpuctx.backend import to_host
from gpuctx.errors import InputError
from gpuctx.roughsets.discerning import Discerning, classes_of
from gpuctx.selection.grouping import Grouping
from gpuctx.selection.pairs import best_pair
from gpuctx.selection.scores import TIE, Scorer, earliest_best
from gpuctx.summaries.partition import Partition

MEASURES = "dependency", "entropy"
FEWEST_ROWS_FOR_PAIRS = 4  # in the average group
ROWS_FOR_EACH_STEP = 100  # that its overhead is worth
SAMPLED_ROWS = 2**14


def reduct(context: Any, *, measure: str = "dependency", epsilon: float = 0.0) -> tuple[str, ...]:
    """Return a minimal set of attributes that tells as much as all do, in column order.

    With no decision, it keeps the classes as they are.

    Args:
        measure: What to keep: the `"dependency"` γ, or the decision's conditional `"entropy"`.
        epsilon: The share of the whole table's gain in that measure that may be lost.
    """
    if measure not in MEASURES:
        raise InputError(f"unknown measure {measure!r}; choose from: {', '.join(MEASURES)}")
    if not (isinstance(epsilon, numbers.Real) and 0 <= float(epsilon) <= 1):
        raise InputError(f"epsilon must be a share from 0 to 1, not {epsilon!r}")
    return reduct_of(classes_of(context), measure, float(epsilon))


def reduct_of(
    classes: Partition, measure: str = "dependency", epsilon: float = 0, patience: float = math.inf
) -> tuple[str, ...]:
    """Raise `TimeoutError` once over `patience` cells have been scored."""
    test, chosen = Discerning.of(classes, measure), list[int]()
    suffices = _nearly_kept_by(test, measure, epsilon) if epsilon else None
    if suffices is None or not suffices(chosen):
        for step in additions(test, patience=patience):
            chosen += step
            if suffices and suffices(chosen):
                break
    needed = []  # what cannot go now cannot go once others have
    if suffices is None:
        test = test.narrowed(chosen)
        suffices, needed = test.is_kept_by, test.indispensable(chosen)
    for column in chosen[::-1]:
        if column not in needed and suffices([other for other in chosen if other != column]):
            chosen.remove(column)
    return tuple(classes.attributes[column] for column in sorted(chosen))


def additions(
    test: Discerning, start: Sequence[int] = (), patience: float = math.inf
) -> Iterator[list[int]]:
    """Yield the attributes to add to `start`, one or two at a time, until nothing is lost."""
    split, worth_pairs = test.rows.by(start) if start else test.rows, True
    candidates = sorted(set(range(len(split.keys.names))) - set(start))
    # An entropy is a difference of sums of n ln n, which each set of kernels rounds its own way.
    objects = int(to_host(test.rows.counts()).sum())
    rounding = max(TIE, 64 * math.ulp(objects * math.log(objects)))
    while (rows := _unsettled(test, split)) is not None:
        if (patience := patience - (len(rows) + ROWS_FOR_EACH_STEP) * len(candidates)) < 0:
            raise TimeoutError
        left = rows.entropies(candidates)
        tolerance = max(TIE * float(left.max()), rounding)
        step = [candidates[earliest_best(-left, tolerance)]]
        split = rows.split(step[0])
        if rows.values is not None and rows.groups * FEWEST_ROWS_FOR_PAIRS <= len(rows):
            scorer = Scorer.of(counts := rows.counts())
            score, threshold = scorer.score(counts), scorer.threshold(len(candidates))
            if scorer.score(split.counts()) - score > threshold:
                worth_pairs = True
            elif worth_pairs:  # after a failure, one more idle attribute will not reveal a pair
                pair, reached = best_pair(rows, candidates, scorer)
                if worth_pairs := reached - score > 2 * threshold:
                    step, split = pair, rows.split(pair[0]).split(pair[1])
        candidates = [column for column in candidates if column not in step]
        yield step


def _unsettled(test: Discerning, rows: Grouping) -> Grouping | None:
    """Return the rows whose groups mix marks. Early on, a sample shows that all do."""
    if (step := len(rows) // SAMPLED_ROWS) > 4 and rows.groups < SAMPLED_ROWS // 8:
        sample = rows.take(rows.place.arange(SAMPLED_ROWS) * step)
        if sample.groups == rows.groups and sample.mixed(test.marks(sample)).shape[0] == len(
            sample
        ):
            return rows
    if not (count := (mixed := rows.mixed(test.marks(rows))).shape[0]):
        return None
    return rows.take(mixed) if count < len(rows) else rows


def _nearly_kept_by(
    test: Discerning, measure: str, epsilon: float
) -> Callable[[Sequence[int]], bool]:
    def level(rows: Grouping) -> Fraction:
        return Fraction(rows.consistent() if measure == "dependency" else -rows.entropy())

    least, most = level(test.rows), level(test.rows.by(range(len(test.rows.keys.names))))
    slack = 0 if measure == "dependency" else Fraction(TIE) * -least
    needed = most - Fraction(str(epsilon)) * (most - least) - slack
    return lambda columns: level(test.rows.by(columns)) >= needed
