"""Finding two attributes that tell together what neither tells alone."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuctx.kernels import choose
from gpuctx.selection.grouping import Grouping
from gpuctx.selection.scores import TIE, Scorer

MOST_CANDIDATES = 2000
SCREENED_CELLS = 2**28  # pairs × rows
SAMPLED_ROWS = 2**14
FINALISTS = 64


def best_pair(rows: Grouping, candidates: Sequence[int], scorer: Scorer) -> tuple[list[int], float]:
    """Return the pair of candidates whose split scores best, and that score.

    When there are many, the pairs are screened by entropy and compared on a seeded sample.
    """
    if not 2 <= len(candidates) <= MOST_CANDIDATES:
        return [], -np.inf
    firsts, seconds = np.triu_indices(len(candidates), 1)
    sample = _sample(rows, min(SAMPLED_ROWS, SCREENED_CELLS // len(firsts)))
    if len(firsts) > FINALISTS:
        promising = np.sort(np.argsort(_screen(sample, candidates), kind="stable")[:FINALISTS])
        firsts, seconds = firsts[promising], seconds[promising]
    judge, scores = sample.scorer, []
    for first in np.unique(firsts).tolist():
        others = [candidates[other] for other in seconds[firsts == first]]
        scores += sample.split(candidates[first]).scores(others, judge)
    best = judge.best(scores)
    pair = [candidates[firsts[best]], candidates[seconds[best]]]
    return pair, rows.split(pair[0]).scores(pair[1:], scorer)[0]


def _sample(rows: Grouping, most: int) -> Grouping:
    if len(rows) <= most:
        return rows
    chosen = np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False, shuffle=False))
    return rows.take(rows.place.put(chosen))


def _screen(rows: Grouping, candidates: Sequence[int]) -> np.ndarray:
    """Return each pair's entropy, plus what its number of cells would remove by chance alone."""
    pairs, by_decision = math.comb(len(candidates), 2), replace(rows, marks=rows.decided)
    if (unsettled := by_decision.narrowed(by_decision.mixed())) is None:
        return np.zeros(pairs)
    rows = unsettled
    rows = replace(rows, kernels=choose(rows.place, len(rows) * pairs // 16, 0))
    splits = (rows.split(column) for column in candidates[:-1])
    # Counted, not read off the levels, some of which may occur in none of these rows.
    levels = np.array([rows.by([column]).groups for column in candidates])
    found = []
    for at, split in enumerate(splits):
        cells = np.minimum(split.groups * levels[at + 1 :], len(rows))
        found.append(split.entropies(candidates[at + 1 :]) + cells * (rows.size - 1))
    # Rounded, so that ties go to the earliest pair on every backend.
    return np.asarray(np.round(np.concatenate(found) / (1e3 * TIE * rows.entropy())))
