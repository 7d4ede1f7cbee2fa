"""Standard scores, lagged correlation, independent sets, least squares and simplification."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from oracle import MODERATE, examples

import gpuctx as gx


@pytest.mark.parametrize("shape", [(30, 4), (3, 300)])
def test_standardize(xp, shape):
    matrix = np.random.default_rng(0).normal(1e6, 3, shape)
    matrix[:, 1], matrix[0, 2] = 0.1, np.nan
    centred = np.nan_to_num(matrix - np.nanmean(matrix, 0))
    centred[:, 1] = 0
    expected = centred / np.where(np.arange(shape[1]) == 1, 1, centred.std(0, ddof=1))
    assert_allclose(xp.host(gx.standardize(xp.context(matrix))), expected, atol=1e-7)
    assert_allclose(xp.host(gx.standardize(xp.array([1, 2, 3]))), [-1, 0, 1])


@pytest.mark.parametrize("max_lag", [0, 5, 119])
def test_lagged_correlation(xp, max_lag):
    x = np.random.default_rng(0).normal(50, 2, 120)
    y = np.roll(x, 3) - 70
    table = gx.lagged_correlation(xp.array(x), xp.array(y), max_lag)
    span = slice(119 - max_lag, 120 + max_lag)
    covariance = np.correlate(y - y.mean(), x - x.mean(), "full")[span] / 120
    assert xp.host(table["lag"]).tolist() == list(range(-max_lag, max_lag + 1))
    assert_allclose(xp.host(table["product_mean"]), np.correlate(y, x, "full")[span] / 120)
    assert_allclose(xp.host(table["covariance"]), covariance, atol=1e-12)
    assert_allclose(xp.host(table["correlation"]), covariance / x.var(), atol=1e-12)
    assert xp.host(table.largest("correlation", 1)["lag"]) == min(3, max_lag)


def test_lagged_correlation_of_odd_series():
    assert np.isnan(gx.lagged_correlation([0.1] * 3, [1, 2, 4], np.uint8(1))["correlation"]).all()
    for y, lag, message in (
        ([1, 2], 2, "leaves nothing"),
        ([1], 0, "1 value"),
        ([1, 2], -1, "max_lag"),
        (["a", "b"], 0, "numbers"),
    ):
        with pytest.raises(gx.InputError, match=message):
            gx.lagged_correlation([1, 2], y, lag)


@given(examples(MODERATE, fewest=2))
def test_formulas_rebuild_the_dropped_columns(xp, example):
    found, (names, design) = gx.independent_set(example.context(xp)), example.design()
    columns, centred = dict(zip(names, design.T, strict=True)), design - design[0]
    rank = np.linalg.matrix_rank(centred / np.maximum(abs(centred).max(0), 1e-3), tol=1e-9)
    assert found.rank == len(found.kept) == rank and found.explained == 1
    assert sorted(found.kept + found.dropped) == sorted(names)
    for name, formula in found.formulas.items():
        assert set(formula.coefficients) <= set(found.kept)
        terms = sum(slope * columns[other] for other, slope in formula.coefficients.items())
        assert_allclose(columns[name], formula.intercept + terms, atol=1e-6)


def test_formulas_read_well():
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    found = gx.independent_set(
        {"a": a, "b": b, "c": 3 - a + 2.5 * b, "k": np.full(50, 0.1), "d": b}
    )
    assert list(map(str, found.formulas.values())) == ["c = - a + 2.5·b + 3", "k = 0.1", "d = b"]


def test_near_dependence_is_taken_greedily(xp):
    generator = np.random.default_rng(0)
    matrix = generator.normal(size=(300, 3)) @ generator.normal(size=(3, 8))
    matrix += 0.05 * generator.normal(size=matrix.shape)
    standard, kept = (matrix - matrix.mean(0)) / matrix.std(0), []

    def explained(columns):
        fit = standard[:, columns] @ np.linalg.lstsq(standard[:, columns], standard)[0]
        return (fit**2).sum() / standard.size

    while not kept or explained(kept) < 0.95:
        kept.append(max(range(8), key=lambda column: explained([*kept, column])))
    found = gx.independent_set(xp.context(matrix), variance=0.95)
    assert (found.rank, found.kept) == (8, tuple(f"a{j}" for j in sorted(kept)))
    assert found.explained == pytest.approx(explained(kept))
    with pytest.raises(gx.InputError, match="variance must be a share"):
        gx.independent_set(matrix, 95)


def test_rank_of_mushrooms(public):
    found = gx.independent_set(gx.read(public("tables/mushrooms.csv"), "type"))
    assert (found.rank, len(found.dropped)) == (85, 32)


def test_longley(xp, public):
    lines = public("nist/Longley.dat").read_text().splitlines()
    data, certified = np.loadtxt(lines[60:]), [float(line.split()[1]) for line in lines[30:37]]
    fit = gx.least_squares(xp.context(data, "a0"))
    assert_allclose([fit.intercept, *xp.host(fit.coefficients)], certified, rtol=1e-9)
    assert fit.r_squared == pytest.approx(0.995479004577296, rel=1e-11)


def test_wine_quality(public):
    context = gx.read(public("tables/winequality-red.csv"), "quality")
    table = gx.importance(context).largest("linear_share", 3)
    assert gx.least_squares(context).r_squared == pytest.approx(0.3605517, abs=5e-8)
    assert table["attribute"].tolist() == ["alcohol", "volatile acidity", "sulphates"]
    assert_allclose(table["linear_share"], [0.137662, 0.078019, 0.044943], atol=5e-7)


def test_least_norm_and_principal_component_regression(xp):
    generator = np.random.default_rng(0)
    matrix = generator.normal(size=(80, 3))[:, [0, 1, 2, 0]] + 5
    decision = matrix @ [1, -2, 0, 1] + 7
    fit = gx.least_squares(xp.context(matrix, decision))
    assert_allclose(
        [fit.intercept, *xp.host(fit.coefficients), fit.r_squared], [7, 1, -2, 0, 1, 1], atol=1e-10
    )
    scores = gx.pca(matrix, 2).transform(matrix)
    expected = decision.mean() + scores @ np.linalg.lstsq(scores, decision)[0]
    fit = gx.least_squares(xp.context(matrix, decision), 2)
    assert_allclose(fit.intercept + matrix @ xp.host(fit.coefficients), expected)
    assert fit.r_squared == pytest.approx(expected.var() / decision.var())


def test_nominal_decisions():
    data = {"x": [0, 0, 1, 1, 2, 2]}
    fit = gx.least_squares(gx.Context(data, list("nnnyyy")))
    assert (fit.target, fit.coefficients[0]) == ("decision=y", pytest.approx(0.5))
    three = gx.Context(data, list("aabbcc"))
    assert gx.importance(three)["linear_share"][0] == pytest.approx((0.75 + 0 + 0.75) / 3)
    with pytest.raises(gx.InputError, match="three or more values"):
        gx.least_squares(three)


def test_a_small_difference_between_timestamps_is_kept():
    generator = np.random.default_rng(0)
    start, taken = 1.7e9 + generator.uniform(0, 3e7, 1000), generator.uniform(0, 60, 1000)
    context = gx.Context({"start": start, "end": start + taken}, taken)
    assert gx.independent_set(context).rank == gx.pca(context).rank == 2
    assert gx.simplify(context).kept == ("start", "end")


def test_rank_of_a_wide_product():
    generator = np.random.default_rng(0)
    matrix = generator.normal(size=(3000, 150)) @ generator.normal(size=(150, 400)) + 100
    assert gx.independent_set(matrix).rank == gx.pca(matrix).rank == 150


def test_simplify_keeps_what_is_too_varied_to_measure():
    generator = np.random.default_rng(0)
    shops = generator.integers(0, 300, 9000)
    decision = generator.random(9000) < np.where(shops % 2, 0.8, 0.2)
    data = {"shop": shops, "n": generator.integers(0, 3, 9000)}
    assert "shop" in gx.simplify(gx.Context(data, decision, nominal="shop")).kept


def test_simplify_restores_what_the_decision_needs(xp):
    a, b, tiny = np.random.default_rng(0).normal(size=(3, 500))
    data = {"id": np.arange(500), "a": a, "near_a": a + 0.05 * tiny, "b": b, "twice_b": 2 * b}
    plain = gx.simplify(xp.context(data))
    assert (len(plain.kept), plain.restored, plain.dropped[0]) == (2, (), "id")
    found = gx.simplify(xp.context(data, tiny))
    assert found.kept == found.context.attributes == ("a", "near_a", "b")
    assert (len(found.restored), found.dropped) == (1, ("id", "twice_b"))


@pytest.mark.parametrize(
    ("name", "decision"), [("kr-vs-kp.csv", "target"), ("winequality-red.csv", "quality")]
)
def test_simplify_loses_little(public, name, decision):
    context = gx.read(public(f"tables/{name}"), decision)
    found = gx.simplify(context, 0.5)
    cut = gx.discretize(context, found.cuts)
    assert found.restored and found.dropped
    assert gx.dependency(cut, found.kept) >= gx.dependency(cut) - 0.01
    assert gx.least_squares(found.context).r_squared >= gx.least_squares(context).r_squared - 0.01
