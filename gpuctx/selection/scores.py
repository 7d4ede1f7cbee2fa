"""How well groups predict the decision of an object that was left out of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gpuctx.defaults import LEAST_GAIN
from gpuctx.kernels.portable import entropy
from gpuctx.runtime.backend import Array, place_of, to_host, to_hosts
from gpuctx.summaries.counts.indicator import column_sums, row_sums

SMOOTHING = 4.0 ** np.arange(-1, 6)
TIE = 1e-9  # scores this close, as a share of the decision's entropy, are tied
SORTED_FROM_CELLS = 2**12
MARGIN = 6  # with this, noise passes about one time in forty

_log_gamma = np.vectorize(math.lgamma, otypes=[float])


@dataclass(frozen=True)
class Scorer:
    """Scores counts by group and decision value, given the decision's own distribution."""

    priors: np.ndarray
    entropy: float  # N · H(decision)

    @classmethod
    def of(cls, counts: Array) -> "Scorer":
        totals = column_sums(counts).astype(np.float64)
        return cls(totals / totals.sum(), float(entropy(totals)))

    def score(self, counts: Array) -> float:
        """Return the leave-one-out log-likelihood, at the smoothing that suits it best."""
        return self._best_smoothed(counts, lambda count, prior: count * np.log(count - 1 + prior))

    @property
    def shifts(self) -> np.ndarray:
        """What `score` adds to a count of each value, and to their sum, at each smoothing."""
        return np.asarray(SMOOTHING[:, None] * np.append(self.priors, 1) - 1)

    def at_best(self, by_smoothing: np.ndarray) -> float:
        """Return the best of some likelihoods. Endless smoothing gives that of the priors."""
        return max(float(by_smoothing.max()), -self.entropy)

    def is_beyond_chance(self, counts: Array, tries: int) -> bool:
        """Whether the groups' marginal likelihood is far above that of none, for so many tries.

        Chance reaches a likelihood ratio of k at most once in k. The leave-one-out score has no
        such bound: in a small group, two rows that agree each vouch for the other.
        """
        likelihood = self._best_smoothed(counts, lambda n, a: _log_gamma(n + a) - _log_gamma(a))
        return likelihood + self.entropy > math.log(MARGIN * tries)

    def _best_smoothed(self, counts: Array, term: Callable[[Array, Array], Array]) -> float:
        """Return the most that Σ term(n_cd, a·π_d) − Σ term(n_c, a) is for any smoothing a."""
        values = len(self.priors)
        if counts.shape[0] * values < SORTED_FROM_CELLS:
            counts = to_host(counts)
        # Only distinct counts reach the logarithms, and do so on the host.
        tagged = counts.T * values + place_of(counts).arange(values)[:, None]
        cells, repeats = _distinct(tagged, least=values)
        hits, decided = np.divmod(cells, values)
        sizes, alike = _distinct(row_sums(counts), least=1)
        smoothing = SMOOTHING[:, None]
        above = term(hits, smoothing * self.priors[decided]) @ repeats
        return self.at_best(above - term(sizes, smoothing) @ alike)

    def threshold(self, candidates: int, least_gain: float = LEAST_GAIN) -> float:
        """Return the gain that the best of so many attributes must exceed to be taken for real."""
        return max(math.log(candidates + 1), least_gain * self.entropy)

    def best(self, scores: Sequence[float] | np.ndarray) -> int:
        return earliest_best(scores, TIE * self.entropy)


def earliest_best(scores: Sequence[float] | np.ndarray, tolerance: float) -> int:
    """Return the position of the first score within `tolerance` of the highest."""
    scores = np.asarray(scores)
    return int(np.argmax(scores >= scores.max() - tolerance))


def _distinct(counts: Array, least: int) -> tuple[np.ndarray, np.ndarray]:
    xp = place_of(counts).xp
    values, repeats = to_hosts(*xp.unique_counts(counts[counts >= least]))
    order = np.argsort(values)
    return values[order], repeats[order]
