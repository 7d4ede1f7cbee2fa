"""Koopman's score interval for a ratio of two proportions."""

from statistics import NormalDist
from typing import TypeAlias

import numpy as np

from gpuctx.runtime.backend import Array, namespace

Proportion: TypeAlias = tuple[Array, Array]
"""A count, and the total that it is out of."""

NEWTON_STEPS = 8  # from a start within a factor of √2, on a convex function


def lower_limit(top: Proportion, bottom: Proportion, confidence: float) -> Array:
    """Return the least ratio p₁/p₂ that the score test does not reject.

    Under a given ratio, the likeliest proportions are p₁ = (x₁ − λ)/(n₁ − λ) and
    p₂ = (x₂ + λ)/(n₂ + λ) for some λ, and the test's statistic is
    λ²·[a/(x₁ − λ) + b/(x₂ + λ)], where a = 1 − x₁/n₁ and b = 1 − x₂/n₂. So λ is found where
    that equals z². This loses no digits at large counts, as the cubic's closed form does.
    """
    (x1, n1), (x2, n2) = top, bottom
    xp, z2 = namespace(x1), max(NormalDist().inv_cdf((1 - confidence) / 2) ** 2, 1e-30)
    with np.errstate(all="ignore"):
        a, b = (n1 - x1) / n1, (n2 - x2) / n2
        by_first = 2 * z2 * x1 / (z2 + xp.sqrt(z2 * (z2 + 4 * a * x1)))
        by_second = (z2 + xp.sqrt(z2 * (z2 + 4 * b * x2))) / (2 * b)
        shift = start = xp.minimum(by_first, by_second)  # each term alone reaches z² there
        for _ in range(NEWTON_STEPS):
            u, v = shift / (x1 - shift), shift / (x2 + shift)
            first, second = a * u, b * v
            shift = shift - (shift * (first + second) - z2) / (first * (2 + u) + second * (2 - v))
        # With x₁ = n₁, p₁ stays at 1 until λ reaches n₁, and then takes up the rest of z².
        shift = xp.where(a == 0, start, shift)
        rest = xp.where(by_second <= x1, 0.0, z2 - shift * shift * b / (x2 + shift))
        p1 = xp.where(a == 0, n1 / (n1 + rest), (x1 - shift) / (n1 - shift))
        limit = xp.where(x1 == 0, 0.0, p1 * (n2 + shift) / (x2 + shift))
    return xp.where((n1 == 0) | (n2 == 0), xp.nan, limit)


def upper_limit(top: Proportion, bottom: Proportion, confidence: float) -> Array:
    with np.errstate(divide="ignore"):
        return 1 / lower_limit(bottom, top, confidence)
