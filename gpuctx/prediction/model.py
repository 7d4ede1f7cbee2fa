"""One decision's model: its prior, times a weighted ratio for each attribute and for a chain."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpuctx.context.new_rows import matched_codes
from gpuctx.encoding.keys import Keys
from gpuctx.encoding.levels import Levels
from gpuctx.prediction.chain import Link, links, shrunk
from gpuctx.prediction.folds import sampled
from gpuctx.prediction.logistic import fit_weights, log_softmax
from gpuctx.runtime.backend import HOST, Array, place_of
from gpuctx.selection.attributes import chosen_columns
from gpuctx.selection.grouping import Grouping
from gpuctx.selection.scores import Scorer
from gpuctx.selection.survey import Survey, surveys
from gpuctx.summaries.counts.partition import Partition

MOST_LINKS = 12
SINGLE_SMOOTHING = 4.0
ALWAYS_WEIGHED = 32
MOST_SINGLES = 256
SAMPLED_OBJECTS = 2**16  # the weights then lose about 1/(2 × this) nats each
SAMPLED_CELLS = 2**24
OBJECTS_FOR_EACH_WEIGHT = 64


@dataclass(frozen=True)
class Single:
    name: str
    levels: Levels
    weight: float
    logs: np.ndarray  # weighted, by code and decision value; the last row is for one never seen


@dataclass(frozen=True)
class Model:
    decision: Keys  # its values, in order
    priors: np.ndarray
    singles: tuple[Single, ...] = ()
    chain: tuple[Link, ...] = ()
    chain_weight: float = 0.0

    @classmethod
    def fit(cls, classes: Partition) -> "Model":
        """Fit to the counts by one decision, in order, of attributes that are already cut."""
        totals, decision = classes.tally.totals, classes.tally.decisions
        priors = _shares(totals[None, :])[0]
        if not classes.attributes or np.count_nonzero(totals) < 2:
            return cls(decision, priors)
        rows, found = Grouping.of(classes), list(surveys(classes))
        columns = _best_alone(found, rows.scorer, classes.count)
        chained = chosen_columns(rows, range(len(found)), MOST_LINKS, least_gain=0)
        chained = chained if len(chained) > 1 else []

        if not (terms := len(columns) + bool(chained)):
            return cls(decision, priors)
        most = min(SAMPLED_OBJECTS, SAMPLED_CELLS // (terms * len(totals)))
        sample, folds, weights = sampled(rows, totals, most)
        held_priors = _shares(folds.without_own(totals[None, :]))
        keys = rows.keys.take(rows.place.put(sample)).at(HOST)
        features = np.empty((terms, len(totals), len(sample)))
        tables = [found[column].by_code() for column in columns]
        for at, (column, counts) in enumerate(zip(columns, tables, strict=True)):
            held = folds.without_own(counts, keys.codes(column))
            features[at] = np.log(shrunk(held, held_priors, SINGLE_SMOOTHING) / held_priors).T
        chain = []
        for link, held in links(rows, chained, priors, sample, folds, held_priors):
            chain.append(link)
            features[-1] = np.log(held / held_priors).T

        fitted = fit_weights(features, np.log(priors), folds.values, weights).tolist()
        singles = tuple(
            Single(
                found[column].name,
                found[column].levels,
                weight,
                weight * np.log(shrunk(counts, priors, SINGLE_SMOOTHING) / priors),
            )
            for column, counts, weight in zip(columns, tables, fitted, strict=False)
            if weight
        )
        if not (chain and fitted[-1]):
            return cls(decision, priors, singles)
        return cls(decision, priors, singles, tuple(chain), fitted[-1])

    @property
    def levels(self) -> dict[str, Levels]:
        """The attributes that a prediction needs."""
        return {term.name: term.levels for term in self.singles} | {
            link.name: link.levels for link in self.chain
        }

    def terms(self, keys: Keys) -> Iterator[Array]:
        """Yield each single's log-ratios, by row and decision value, and then the chain's."""
        place = place_of(keys.words)
        for single in self.singles:
            codes = matched_codes(keys, single.name, single.levels)
            yield place.xp.take(place.put(single.logs), codes, axis=0)
        if self.chain:
            tables = np.concatenate(
                [self.priors[None, :], *(link.probabilities for link in self.chain)]
            )
            logs = place.put(self.chain_weight * np.log(tables / self.priors))
            deepest, first = place.zeros(len(keys), place.xp.int64), 1
            for link, found in zip(self.chain, self.followed(keys), strict=True):
                deepest = place.xp.where(found >= 0, found + first, deepest)
                first += len(link.cells)
            yield place.xp.take(logs, deepest, axis=0)

    def followed(self, keys: Keys) -> Iterator[Array]:
        """Yield each row's class at each link, or -1 from where it leaves the classes seen."""
        place = place_of(keys.words)
        found = place.zeros(len(keys), place.xp.int64)
        for link in self.chain:
            found = link.find(found, matched_codes(keys, link.name, link.levels))
            yield found

    def log_probabilities(self, keys: Keys) -> Array:
        """Return them by row and decision value."""
        place = place_of(keys.words)
        xp = place.xp
        scores = place.zeros((len(keys), len(self.priors)), xp.float64) + place.put(
            np.log(self.priors)
        )
        for term in self.terms(keys):
            scores += term
        return log_softmax(scores.T).T


def _shares(counts: np.ndarray) -> np.ndarray:
    """A value that no object has counts as half of one, so that it is never ruled out."""
    counts = counts.clip(0.5)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _best_alone(found: list[Survey], scorer: Scorer, objects: int) -> list[int]:
    """Return the columns to weigh, in order.

    Among very many, some fit by luck, and do so in every fold. So then the k-th best of m is kept
    only if it gains over 1 + ln(m / k), which few do by chance.
    """
    room = math.isqrt(SAMPLED_CELLS // (OBJECTS_FOR_EACH_WEIGHT * len(scorer.priors)))
    most = min(MOST_SINGLES, room)
    if len(found) <= min(most, max(ALWAYS_WEIGHED, objects // OBJECTS_FOR_EACH_WEIGHT)):
        return list(range(len(found)))
    gains = np.array([scorer.score(survey.counts) for survey in found]) + scorer.entropy
    order = np.argsort(-gains, kind="stable")[:most]
    real = np.flatnonzero(gains[order] > 1 + np.log(len(found) / np.arange(1, len(order) + 1)))
    return sorted(order[: real.max(initial=-1) + 1].tolist())
