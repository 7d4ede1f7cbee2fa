"""The held-out check: rules and a classifier, fitted to some objects and tried on the rest."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.bayes.ratios import divide
from gpuctx.bayes.rules import Rules
from gpuctx.bayes.sets import UNPRINTED
from gpuctx.conditions.bitsets import Positions
from gpuctx.defaults import FEWEST_OBJECTS_TO_HOLD_OUT, HELD_SHARE, RULE_LENGTH, RULE_SUPPORT
from gpuctx.encoding.outcomes import Outcomes
from gpuctx.errors import InputError
from gpuctx.prediction.classifier import Classifier
from gpuctx.results.table import Table
from gpuctx.results.text import plural
from gpuctx.runtime.backend import Array, namespace, place_of, to_hosts
from gpuctx.selection.preparation import Prepared
from gpuctx.selection.survey import surveys
from gpuctx.summaries.counts.indicator import row_sums
from gpuctx.summaries.counts.partition import Partition
from gpuctx.summaries.counts.splits import by_decisions, divided, drawn_counts
from gpuctx.values.cells import is_text

MOST_OUTCOMES = 10
SHOWN_RULES = 10
COMMONEST = 0.9  # a value commoner than this only makes near copies of other rules
BINS = 10
PATIENCE = 2**33  # for all the searches: a second or two
RULES_ALWAYS_TRIED = 2**14


@dataclass(frozen=True)
class Split:
    fitted: Partition
    held: Partition
    column: str | None = None
    first_held: str | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ScoreBins:
    """The held-out objects in groups, by rising probability of one outcome."""

    outcome: Any
    objects: tuple[int, ...]
    hits: tuple[int, ...]
    predicted: tuple[float, ...]


@dataclass(frozen=True)
class HeldOut:
    """How well what was fitted to some objects predicts the others."""

    fitted_rows: int
    rows: int
    split_by: str | None
    first_held: str | None
    """The least value of that column that was held out."""
    attributes: tuple[str, ...]
    """Those that the classifier uses."""
    log_loss: float
    prior_log_loss: float
    auc: float
    bins: tuple[ScoreBins, ...]
    rule_length: int
    """The length up to which rules were searched."""


def split(classes: Partition, column: str | None) -> Split | None:
    """Hold out a quarter at random, or a column's last values. None if objects are too few."""
    classes = by_decisions(classes, range(len(classes.decisions)))
    xp, counts = classes.place.xp, classes.tally.counts
    if column is None:
        taken = drawn_counts(classes, HELD_SHARE)
        enough = (
            classes.count >= FEWEST_OBJECTS_TO_HOLD_OUT and 0 < int(xp.sum(taken)) < classes.count
        )
        return Split(*divided(classes, taken)) if enough else None
    at = classes.attributes.index(column)
    survey = list(surveys(classes))[at]
    known = survey.levels.values.take(survey.codes).is_valid().true_count
    if known < 2:
        raise InputError(f"{column!r} has one value, so nothing can be split by it; name another")
    later = np.cumsum(survey.counts[:known].sum(axis=1)[::-1])[::-1]
    first = 1 + int(np.argmin(np.abs(later[1:] - HELD_SHARE * classes.count)))
    if classes.count < FEWEST_OBJECTS_TO_HOLD_OUT:
        return None
    if (
        smaller := min(later[first], classes.count - later[first])
    ) < FEWEST_OBJECTS_TO_HOLD_OUT * HELD_SHARE:
        raise InputError(
            f"the best split by {column!r} leaves {plural(smaller, 'object')} on one side; "
            "name another"
        )
    is_held = np.isin(np.arange(len(survey.levels)), survey.codes[first:known])
    held = xp.take(classes.place.put(is_held), classes.tally.classes.codes(at))
    start = survey.levels.text(survey.codes[first : first + 1])[0].as_py()
    if pa.types.is_timestamp(survey.levels.values.type):
        start = re.sub(r"( 00:00:00)?(\.0+)?$", "", start)
    alphabetical = (
        survey.levels.nominal and not survey.levels.ordered and is_text(survey.levels.values.type)
    )
    notes = [f"{column} is text, so its last values are those last in alphabetical order."]
    return Split(
        *divided(classes, xp.where(held[:, None], counts, 0)),
        column,
        start,
        tuple(notes * alphabetical),
    )


def validate(parts: Split, attributes: Sequence[str], outcome: Any) -> tuple[HeldOut, Table, Table]:
    """Return the check, and the rules that raise and that lower the outcomes."""
    used = [name for name in attributes if name != parts.column]
    fitted, held = (
        part if tuple(used) == part.attributes else part.select(used)
        for part in (parts.fitted, parts.held)
    )
    fitted = Prepared.of(fitted, cut_ids=True).classes
    held = held.cut({name: cuts for name, cuts in fitted.cuts.items() if name not in held.cuts})
    outcomes = _followed(fitted, outcome)
    patience = max(PATIENCE / (2 * len(outcomes)), RULES_ALWAYS_TRIED * len(fitted) / 64)
    # Where classes are large, each search takes fewer bits for their sums than for every count.
    shared = Positions.of(fitted.tally.counts) if fitted.count <= 2 * len(fitted) else None
    settings = RULE_LENGTH, RULE_SUPPORT, SHOWN_RULES, patience, COMMONEST, shared
    found = [[Rules.of(fitted, at, lower, *settings) for at in outcomes] for lower in (False, True)]
    length = min(rules.searched for side in found for rules in side)
    model = Classifier.of(fitted)
    scores = _scores(model, held, outcomes, outcome is not None)
    how = fitted.count, held.count, parts.column, parts.first_held, model.attributes
    check = HeldOut(*how, *scores, length)
    positions = Positions.of(held.tally.counts)
    return check, _checked(found[0], held, positions), _checked(found[1], held, positions)


def _followed(classes: Partition, outcome: Any) -> list[int]:
    """Return the commonest outcomes asked about. Of two that are opposites, the rarer will do."""
    asked = classes.events.find(outcome)
    counts = np.array(classes.positives(asked))
    if len(classes.decisions) == 1 and len(asked) == 2:
        return [asked[int(counts[1] <= counts[0])]]
    return [asked[at] for at in np.sort(np.argsort(-counts, kind="stable")[:MOST_OUTCOMES])]


def _checked(found: Sequence[Rules], held: Partition, positions: Positions) -> Table:
    """Return the best of several outcomes' rules, with their counts among the held-out."""
    tables = [rules.table(searches=len(found)) for rules in found]
    merits = np.concatenate([table.on_host("information") for table in tables])
    owners = np.repeat(np.arange(len(tables)), list(map(len, tables)))
    shown = np.bincount(
        owners[np.argsort(-merits, kind="stable")[:SHOWN_RULES]], minlength=len(tables)
    )
    parts = []
    for rules, table, count in zip(found, tables, shown.tolist(), strict=True):
        support, hits = replace(rules, values=rules.values[:count]).counted_in(held, positions)
        columns = {name: table.head(count).on_host(name) for name in table.columns}
        parts.append(
            columns | {"held_out_support": support, "held_out_probability": divide(hits, support)}
        )
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Table.of(joined, held.home, unprinted=UNPRINTED).sort("information", descending=True)


def _scores(
    model: Classifier, held: Partition, outcomes: Sequence[int], as_event: bool
) -> tuple[float, float, float, tuple[ScoreBins, ...]]:
    """Return the log-loss, that of the prior, the AUC, and the bins.

    The loss is of the one outcome as a yes-or-no event, or else the mean over the decisions.
    """
    xp, put, losses, areas, position = held.place.xp, held.place.put, [], [], 0
    bins = []
    for at, one in enumerate(model.models):
        counts = by_decisions(held, [at]).tally.counts
        predictions = one.log_probabilities(held.tally.classes), put(np.log(one.priors))[None, :]
        if not as_event:
            losses.append([_loss(counts, logs) for logs in predictions])
        for members in Outcomes.of(one.decision).members:
            if position in outcomes and len(members) and len(one.priors) > 1:
                hits = counts[:, int(members[0])]
                sides = xp.stack([row_sums(counts) - hits, hits], axis=1)
                event = [_as_event(logs, int(members[0])) for logs in predictions]
                area, own = _ranked(event[0][:, 1] - event[0][:, 0], sides, held.count)
                areas.append(area)
                bins.append(ScoreBins(held.outcomes[position], *own))
                losses += [[_loss(sides, logs) for logs in event]] * as_event
            position += 1
    pairs = np.abs(np.reshape(to_hosts(*(own for pair in losses for own in pair)), (-1, 2)))
    loss, prior_loss = (pairs.mean(axis=0) / held.count).tolist() if losses else (0.0, 0.0)
    known = [area for area in areas if area == area]
    return loss, prior_loss, float(np.mean(known)) if known else np.nan, tuple(bins)


def _loss(counts: Array, logs: Array) -> Array:
    xp = namespace(counts)
    return -xp.sum(xp.astype(counts, xp.float64) * logs)


def _as_event(logs: Array, value: int) -> Array:
    """Return the log-probabilities of not having one value, and of having it."""
    place = place_of(logs)
    others = place.put((np.arange(logs.shape[1]) != value).astype(float))
    rest = place.xp.log(place.xp.exp(logs) @ others + sys.float_info.min)
    return place.xp.stack([rest, logs[:, value]], axis=1)


def _ranked(log_odds: Array, sides: Array, count: int) -> tuple[float, list[tuple[Any, ...]]]:
    """Return the AUC and the columns of `ScoreBins`, given each class's score, misses and hits.

    The AUC is the chance that an object with the outcome outscores one without. Ties count half.
    """
    place = place_of(sides)
    xp = place.xp
    # Rounded, so that scores that are equal but for the order of a sum tie on every backend.
    scores = xp.round(log_odds * 1e9) / 1e9
    order = xp.argsort(scores, stable=False)
    scores, sides = xp.take(scores, order), xp.astype(xp.take(sides, order, axis=0), xp.float64)
    misses, hits = xp.unstack(sides, axis=1)
    expected = (misses + hits) * xp.exp(-xp.logaddexp(xp.zeros_like(scores), -scores))
    sums = [xp.cumulative_sum(own, include_initial=True) for own in (misses, hits, expected)]
    ties = [xp.searchsorted(scores, scores, side=side) for side in ("left", "right")]
    misses_below, hits_below = (sum(xp.take(own, at) for at in ties) / 2 for own in sums[:2])
    groups = xp.floor((misses_below + hits_below) * (BINS / count))
    edges = xp.searchsorted(groups, place.put(np.arange(BINS + 1.0)))
    pairs, *at_edges = to_hosts(xp.sum(hits * misses_below), *(xp.take(own, edges) for own in sums))

    by_bin = np.diff(at_edges)
    misses, hits, expected = by_bin[:, by_bin[0] + by_bin[1] > 0]
    columns = (misses + hits).astype(np.int64), hits.astype(np.int64), expected / (misses + hits)
    return float(divide(pairs, hits.sum() * misses.sum())), [tuple(c.tolist()) for c in columns]
