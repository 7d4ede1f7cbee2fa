"""How well groups predict the decision of an object that was left out of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuctx.backend import Array, place_of, to_host
from gpuctx.summaries.indicator import column_sums, row_sums

SMOOTHING = 4.0 ** np.arange(-1, 6)
LEAST_GAIN = 0.01  # of the decision's entropy
TIE = 1e-9  # scores this close, as a share of the decision's entropy, are tied
SORTED_FROM_CELLS = 2**12


@dataclass(frozen=True)
class Scorer:
    """Scores counts by group and decision value, given the decision's own distribution."""

    priors: np.ndarray
    entropy: float  # N · H(decision)

    @classmethod
    def of(cls, counts: Array) -> "Scorer":
        totals = to_host(column_sums(counts)).astype(np.float64)
        priors = totals / totals.sum()
        return cls(priors, abs(float(totals @ np.log(np.where(priors > 0, priors, 1)))))

    def score(self, counts: Array) -> float:
        """Return the leave-one-out log-likelihood, at the smoothing that suits it best."""
        values = len(self.priors)
        place = place_of(counts)
        if counts.shape[0] * values < SORTED_FROM_CELLS:
            counts = to_host(counts)
            place = place_of(counts)
        # Only distinct counts reach the logarithms, and do so on the host. So every backend
        # gets the same score to the last bit.
        tagged = counts.T * values + place.arange(values)[:, None]
        cells, repeats = _distinct(tagged, least=values)
        hits, decided = np.divmod(cells, values)
        sizes, alike = _distinct(row_sums(counts), least=1)
        smoothing = SMOOTHING[:, None]
        above = np.log(hits - 1 + smoothing * self.priors[decided]) @ (hits * repeats)
        below = np.log(sizes - 1 + smoothing) @ (sizes * alike)
        return max(float((above - below).max()), -self.entropy)

    def threshold(self, candidates: int) -> float:
        """Return the gain that the best of so many attributes must exceed to be taken for real."""
        return max(math.log(candidates + 1), LEAST_GAIN * self.entropy)

    def best(self, scores: Sequence[float] | np.ndarray) -> int:
        return earliest_best(scores, TIE * self.entropy)


def earliest_best(scores: Sequence[float] | np.ndarray, tolerance: float) -> int:
    """Return the position of the first score within `tolerance` of the highest."""
    scores = np.asarray(scores)
    return int(np.argmax(scores >= scores.max() - tolerance))


def _distinct(counts: Array, least: int) -> tuple[np.ndarray, np.ndarray]:
    xp = place_of(counts).xp
    values, repeats = map(to_host, xp.unique_counts(counts[counts >= least]))
    order = np.argsort(values)
    return values[order], repeats[order]
