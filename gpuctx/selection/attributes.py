"""Choosing the few attributes that predict the decision."""

import math
from collections.abc import Iterable
from typing import Any

from gpuctx.defaults import LEAST_GAIN, MOST_SELECTED, MOST_SELECTED_LEVELS
from gpuctx.errors import InputError
from gpuctx.runtime.fallback import falls_back
from gpuctx.selection.grouping import Grouping
from gpuctx.selection.pairs import best_pair
from gpuctx.selection.preparation import prepare
from gpuctx.selection.survey import Survey, surveys
from gpuctx.summaries.counts.partition import Partition


def is_selectable(survey: Survey) -> bool:
    return 1 < len(survey.codes) <= MOST_SELECTED_LEVELS and not survey.is_id


@falls_back
def select_attributes(context: Any) -> tuple[str, ...]:
    """Return the attributes that predict the decision of unseen rows, in the order chosen.

    Each is added while it raises the leave-one-out log-likelihood by more than chance would.
    When none does alone, pairs are tried, and at the end any that lowers it is dropped.
    Numbers are first cut into intervals.
    """
    if not getattr(context, "decisions", ()):
        raise InputError("selecting attributes needs a decision; name one")
    return selection_of(prepare(context).classes)


def selection_of(classes: Partition) -> tuple[str, ...]:
    candidates = [column for column, survey in enumerate(surveys(classes)) if is_selectable(survey)]
    chosen = chosen_columns(Grouping.of(classes), candidates, MOST_SELECTED, LEAST_GAIN)
    return tuple(classes.attributes[column] for column in chosen)


def chosen_columns(
    rows: Grouping, columns: Iterable[int], most: int, least_gain: float
) -> list[int]:
    """Choose while each step gains more than chance, and than this share of the entropy."""
    candidates, chosen = list(columns), list[int]()
    scorer = rows.scorer
    score = -scorer.entropy

    def is_real(step: list[int], excess: float) -> bool:
        """Later steps must outweigh splitting good groups, but the first has only this to pass."""
        if excess <= 0 or chosen:
            return excess > 0
        tries = math.comb(len(candidates), len(step))
        return scorer.is_beyond_chance(rows.by(step).counts(), tries)

    while candidates and len(chosen) < most:
        threshold = scorer.threshold(len(candidates), least_gain)
        if score + threshold >= 0:  # no score is above 0
            break
        scores = rows.scores(candidates, scorer)
        best = scorer.best(scores)
        step, reached = [candidates[best]], scores[best]
        if not is_real(step, reached - score - threshold):
            if len(chosen) + 2 > most:
                break
            step, reached = best_pair(rows, candidates, scorer)
            if not is_real(step, reached - score - 2 * threshold):
                break
        for column in step:
            rows = rows.split(column)
            candidates.remove(column)
        chosen, score = [*chosen, *step], reached
    for column in list(chosen):  # one taken by luck, before a pair was found, now only does harm
        others = [other for other in chosen if other != column]
        if (without := rows.by(others).scores([None], scorer)[0]) > score:
            chosen, score = others, without
    return chosen
