"""One reduct, found greedily."""

import math
import numbers
from collections.abc import Callable, Collection, Iterator, Sequence
from fractions import Fraction
from typing import Any

from gpuctx.errors import InputError
from gpuctx.roughsets.discernibility import Discerning, classes_of
from gpuctx.runtime.fallback import falls_back
from gpuctx.selection.pairs import best_pair
from gpuctx.selection.scores import TIE, earliest_best
from gpuctx.summaries.counts.partition import Partition

MEASURES = "dependency", "entropy"
FEWEST_ROWS_FOR_PAIRS = 4  # in the average group
ROWS_FOR_EACH_STEP = 100  # that its overhead is worth


@falls_back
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
    classes: Partition,
    measure: str = "dependency",
    epsilon: float = 0,
    patience: float = math.inf,
    core: Collection[int] = (),
) -> tuple[str, ...]:
    """Raise `TimeoutError` once over `patience` cells have been scored.

    Give any columns that every reduct is known to have. If they are one, it is the only one.
    """
    test, chosen = Discerning.of(classes, measure), list[int]()
    if epsilon:
        suffices, steps = _nearly_kept_by(test, measure, epsilon), additions(test, (), patience)
        while not suffices(chosen) and (step := next(steps, None)):
            chosen += step
        for column in chosen[::-1]:
            if suffices([other for other in chosen if other != column]):
                chosen.remove(column)
    elif core and test.is_kept_by(list(core)):
        chosen = list(core)
    else:
        chosen = [column for step in additions(test, (), patience) for column in step]
        chosen = test.narrowed(chosen).minimal(chosen, core)
    return tuple(classes.attributes[column] for column in sorted(chosen))


def additions(
    test: Discerning, start: Sequence[int] = (), patience: float = math.inf
) -> Iterator[list[int]]:
    """Yield the attributes to add to `start`, one or two at a time, until nothing is lost."""
    rows, worth_pairs = test.rows.narrowed(test.rows.mixed_by(start)), True
    candidates = sorted(set(range(len(test.rows.keys.names))) - set(start))
    # An entropy is a difference of sums of n ln n, which each set of kernels rounds its own way.
    objects = int(test.rows.totals.sum())
    rounding = max(TIE, 64 * math.ulp(objects * math.log(objects)))
    while rows is not None:
        if (patience := patience - (len(rows) + ROWS_FOR_EACH_STEP) * len(candidates)) < 0:
            raise TimeoutError
        left, scores = rows.entropies_and_scores(candidates)
        tolerance = max(TIE * float(left.max()), rounding)
        step = [candidates[earliest_best(-left, tolerance)]]
        if rows.values is not None and rows.groups * FEWEST_ROWS_FOR_PAIRS <= len(rows):
            scorer = rows.scorer
            if not scores:
                scores[None], scores[step[0]] = rows.scores([None, *step], scorer)
            score, reached = scores[None], scores[step[0]]
            threshold = scorer.threshold(len(candidates))
            if reached - score > threshold:
                worth_pairs = True
            elif worth_pairs:  # after a failure, one more idle attribute will not reveal a pair
                pair, reached = best_pair(rows, candidates, scorer)
                if worth_pairs := reached - score > 2 * threshold:
                    step, rows = pair, rows.split(pair[0])
        candidates = [column for column in candidates if column not in step]
        yield step
        rows = rows.narrowed(rows.mixed(step[-1]))


def _nearly_kept_by(
    test: Discerning, measure: str, epsilon: float
) -> Callable[[Sequence[int]], bool]:
    def level(columns: Sequence[int]) -> Fraction:
        rows = test.rows
        return Fraction(
            rows.consistent(columns) if measure == "dependency" else -rows.by(columns).entropy()
        )

    least, most = level([]), level(range(len(test.rows.keys.names)))
    slack = 0 if measure == "dependency" else Fraction(TIE) * -least
    needed = most - Fraction(str(epsilon)) * (most - least) - slack
    return lambda columns: level(columns) >= needed
