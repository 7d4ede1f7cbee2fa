"""Intervals, p and q values, and weights of evidence."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gpuctx as gx
from gpuctx.bayes.intervals import lower_limit, upper_limit

Z = stats.norm.isf(0.025)


def two_by_two(xp, hits, positives, misses, negatives, **options):
    weights = np.array([hits, misses, positives - hits, negatives - misses])
    context = xp.context({"e": np.array([1, 1, 0, 0])}, np.array([1, 0, 1, 0]), weights=weights)
    return gx.evidence(context, **options)


@pytest.mark.parametrize(
    ("counts", "limits"),
    [
        ((36, 40, 16, 80), (2.939569, 7.152223)),
        ((8, 15, 4, 15), (0.815014, 5.336317)),
        ((10, 10, 20, 20), (0.722467, 1.192073)),
        ((3, 4, 0, 2), (0.825724, math.inf)),
        ((0, 10, 5, 20), (0, 1.246691)),
    ],
)
def test_known_intervals(xp, counts, limits):
    table = two_by_two(xp, *counts)
    assert [xp.host(table[end])[0] for end in ("ls_low", "ls_high")] == pytest.approx(
        limits, abs=1e-6
    )
    if len(table) == 2:  # the absence of one class is the other
        assert [xp.host(table[end])[1] for end in ("ln_low", "ln_high")] == pytest.approx(
            limits, abs=1e-6
        )


def koopman(ratio, x1, n1, x2, n2):
    """Return the score statistic as the paper has it, in 80 digits."""
    with localcontext(prec=80):
        ratio, x1, n1, x2, n2 = map(Decimal, (ratio, x1, n1, x2, n2))
        b = ratio * (n1 + x2) + x1 + n2
        p1 = (b - (b * b - 4 * ratio * (n1 + n2) * (x1 + x2)).sqrt()) / (2 * (n1 + n2))
        terms = (x1, n1, p1), (x2, n2, p1 / ratio)
        return float(
            sum((x - n * p) ** 2 / (n * p * (1 - p)) for x, n, p in terms if abs(1 - p) > 1e-60)
        )


@pytest.mark.parametrize("confidence", [0.5, 0.95, 1 - 1e-12])
def test_the_limits_solve_the_score_equation_at_any_size(confidence):
    sizes = 1, 2, 7, 1000, 10**12
    counts = sorted({(x, n) for n in sizes for x in (0, 1, n // 3, n - 1, n)})
    tables = np.array([(*top, *bottom) for top in counts for bottom in counts], float)
    proportions = tables.T[:2], tables.T[2:]
    for limit, zero in (lower_limit, 0), (upper_limit, 2):
        for ratio, table in zip(limit(*proportions, confidence), tables, strict=True):
            if not table[zero]:
                assert ratio == (math.inf if zero else 0)
                continue
            sides = [koopman(ratio * (1 + off), *table) for off in (-1e-13, 1e-13)]
            assert min(sides) <= stats.norm.ppf((1 - confidence) / 2) ** 2 <= max(sides)


@pytest.mark.parametrize(
    ("p1", "n1", "p2", "n2"), [(0.3, 40, 0.1, 80), (0.02, 500, 0.01, 2000), (0.9, 30, 0.8, 30)]
)
def test_coverage(p1, n1, p2, n2):
    generator = np.random.default_rng(0)
    drawn = [(generator.binomial(n, p, 20000) * 1.0, n * 1.0) for p, n in ((p1, n1), (p2, n2))]
    covered = (lower_limit(*drawn, 0.95) <= p1 / p2) & (p1 / p2 <= upper_limit(*drawn, 0.95))
    assert 0.94 < covered.mean() < 0.965


def test_confidence_and_undefined_intervals(xp):
    narrow, wide = (two_by_two(xp, 8, 15, 4, 15, confidence=c) for c in (0.5, 0.99))
    assert xp.host(wide["ls_low"])[0] < xp.host(narrow["ls_low"])[0] < 2
    never = two_by_two(xp, 0, 0, 4, 15)
    assert np.isnan(xp.host(never["ls_low"])).all() and np.isnan(xp.host(never["ln_high"])).all()
    assert xp.host(never["q_value"]).tolist() == [1, 1]


def scipy_p(hits, support, positives, total):
    table = [[hits, support - hits], [positives - hits, total - support - positives + hits]]
    if stats.contingency.expected_freq(table).min() > 1000:
        return stats.chi2_contingency(table).pvalue
    return stats.fisher_exact(table).pvalue


@pytest.mark.parametrize("scale", [2, 30, 2500, 10**5])
def test_p_and_q_values_are_scipys(xp, scale):
    generator = np.random.default_rng(scale)
    sizes = np.repeat(scale ** generator.random(14), 3) * np.tile([1, 1, 0.1], 14)
    weights = generator.poisson(sizes * generator.uniform(0.8, 1.2, 42))
    context = xp.context(np.arange(42)[:, None] // 3, np.arange(42) % 3, weights=weights)
    table = gx.evidence(context)
    hits, support = xp.host(table["hits"]), xp.host(table["support"])
    positives = np.bincount(np.arange(42) % 3, weights).astype(int)[table["outcome"]]
    expected = [scipy_p(*row, weights.sum()) for row in zip(hits, support, positives, strict=True)]
    assert_allclose(xp.host(table["p_value"]), expected, rtol=1e-8, atol=1e-290)
    adjusted = stats.false_discovery_control(expected)
    assert_allclose(xp.host(table["q_value"]), adjusted, rtol=1e-8, atol=1e-290)
    assert_allclose(xp.host(table[5:9]["q_value"]), adjusted[5:9], rtol=1e-8, atol=1e-290)
    assert xp.host(table[:0]["ls_low"]).shape == xp.host(table[:0]["p_value"]).shape == (0,)


@pytest.mark.parametrize(
    "counts",
    [(3, 10, 7, 10), (0, 10, 10, 10), (400, 2000, 1500, 2000), (2000, 2000, 0, 2000),
     (5, 10**9, 0, 10**9), (60, 100, 10**5, 10**7), (2700, 10**6, 1300, 3 * 10**6)],
)  # fmt: skip
def test_ties_and_far_tails(xp, counts):
    hits, positives, misses, negatives = counts
    expected = scipy_p(hits, hits + misses, positives, positives + negatives)
    assert xp.host(two_by_two(xp, *counts)["p_value"])[0] == pytest.approx(
        expected, rel=1e-6, abs=1e-300
    )


def test_weights_of_evidence(titanic_file):
    table = gx.attribute_evidence(gx.read(titanic_file, "survived", weights="people"), "Yes")
    women = table[table["value"] == "Female"]
    logs = math.log(5.7214297), math.log(0.5638562)
    found = [women[name][0] for name in ("log_ls", "log_ln", "contrast")]
    assert found == pytest.approx([*logs, logs[0] - logs[1]])
    assert women["ls_low"][0] < 5.72 < women["ls_high"][0]
    pure = gx.attribute_evidence(gx.Context({"a": [0, 1]}, [0, 1]))
    assert pure["contrast"].tolist() == pure["log_ls"].tolist() == [-math.inf, math.inf]
