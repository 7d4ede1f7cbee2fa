import datetime
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gpuctx as gx
from gpuctx.selection.cuts import short_number


def leave_one_out(groups, decision):
    """Return the score of a partition, one row at a time."""
    priors = np.bincount(decision)[decision] / len(decision)
    others = (groups[:, None] == groups) & ~np.eye(len(groups), dtype=bool)
    agreeing = (others & (decision[:, None] == decision)).sum(1)
    scores = [
        np.log((agreeing + a * priors) / (others.sum(1) + a)).sum() for a in 4.0 ** np.arange(-1, 6)
    ]
    return max(*scores, np.log(priors).sum()), -np.log(priors).sum()


def entropy(*columns):
    shares = np.unique(np.column_stack(columns), axis=0, return_counts=True)[1] / len(columns[0])
    return -shares @ np.log(shares)


def test_importance_equals_the_definitions(xp):
    generator = np.random.default_rng(0)
    matrix = generator.integers(0, [2, 3, 5, 4], (150, 4))
    decision = (matrix[:, 0] + matrix[:, 1] + (generator.random(150) < 0.1)) % 3
    context = xp.context(matrix, decision, nominal=[])
    table = gx.importance(context)
    scores = [leave_one_out(column, decision) for column in matrix.T]
    assert_allclose(
        xp.host(table["gain"]), [1 + score / total for score, total in scores], atol=1e-12
    )
    information = [entropy(c) + entropy(decision) - entropy(c, decision) for c in matrix.T]
    assert_allclose(xp.host(table["mutual_information"]), information, atol=1e-12)
    names = context.attributes
    falls = [gx.dependency(context) - gx.dependency(context, set(names) - {name}) for name in names]
    assert_allclose(xp.host(table["significance"]), falls, atol=1e-12)
    assert tuple(table[table["in_core"]]["attribute"]) == gx.core(context)
    assert xp.host(table["linear_share"]).sum() == pytest.approx(
        gx.least_squares(context).r_squared
    )


@pytest.mark.parametrize(
    ("rows", "width", "levels"),
    [(100, 10, 2), (1000, 20, 4), (5000, 12, None), (50, 20, None), (100, 200, None), (500, 50, 5)],
)
def test_nothing_is_selected_from_noise(rows, width, levels):
    picked = 0
    for seed in range(20):
        generator = np.random.default_rng(seed)
        matrix = generator.random((rows, width))
        matrix = matrix if levels is None else (matrix * levels).astype(int)
        picked += bool(gx.select_attributes(gx.Context(matrix, generator.random(rows) < 0.5)))
    assert picked <= 2


def test_mushrooms(public):
    context = gx.read(public("tables/mushrooms.csv"), "type")
    assert gx.select_attributes(context)[:2] == ("odor", "spore_print_color")


def test_a_noisy_pair_among_two_hundred_columns():
    generator = np.random.default_rng(0)
    matrix = generator.integers(0, 4, (20_000, 200))
    decision = ((matrix[:, 40] + matrix[:, 170]) % 2 == 0) ^ (generator.random(20_000) < 0.25)
    assert gx.select_attributes(gx.Context(matrix, decision)) == ("a40", "a170")


@pytest.mark.parametrize(
    "ids", [np.arange(60), np.arange(60.0) * 10 + 1000, [f"n{i}" for i in range(60)]], ids=str
)
def test_an_id_has_all_the_information_and_no_gain(xp, ids):
    decision = np.arange(60) >= 30
    context = xp.context({"key": np.zeros(60), "row": ids}, decision)
    table = gx.importance(context)
    assert_allclose(xp.host(table["mutual_information"]), [0, math.log(2)], atol=1e-12)
    assert_allclose(xp.host(table["gain"]), [0, 0], atol=1e-12)
    assert gx.select_attributes(context) == ()


def test_measurements_that_all_differ_are_not_ids():
    whole = np.random.default_rng(0).choice(10**6, 80, replace=False)
    for values in whole, np.arange(80) + 0.5:
        context = gx.Context({"x": values}, values > np.median(values))
        assert gx.select_attributes(context) == ("x",)
    assert gx.analyze(gx.Context({"customer_id": whole}, whole % 2)).ids == ("customer_id",)


def test_weights_act_as_repeated_rows():
    generator = np.random.default_rng(0)
    matrix, weights = generator.normal(size=(900, 3)), generator.integers(0, 6, 900)
    decision = matrix[:, 1] + generator.normal(size=900) > 0
    weighted = gx.Context(matrix, decision, weights=weights)
    repeated = gx.Context(matrix.repeat(weights, 0), decision.repeat(weights))
    assert gx.discretize(weighted).cuts == gx.discretize(repeated).cuts
    assert gx.select_attributes(weighted) == gx.select_attributes(repeated)
    assert_allclose(gx.importance(weighted)["gain"], gx.importance(repeated)["gain"])


def test_mostly_zeros_give_fewer_intervals(xp):
    values = np.where(np.arange(200) < 190, 0, np.arange(200) * 0.37)
    cut = gx.discretize(xp.context(values[:, None]), "quantile")
    assert (len(cut.cuts["a0"]), xp.host(gx.partition(cut).sizes).tolist()) == (1, [190, 10])


@given(
    st.lists(st.floats(), min_size=1, max_size=30), st.sampled_from(["quantile", "mdl", "uniform"])
)
def test_intervals_keep_order_and_equal_values(values, method):
    values = np.sort(np.repeat(values, 2))
    context = gx.Context({"x": values}, values > 1)
    cut = gx.discretize(context, method)
    labels, known = cut.labels(), ~np.isnan(values)
    assert (np.diff(labels) >= 0).all() and (labels[::2] == labels[1::2]).all()
    if "x" in cut.cuts:
        intervals = np.searchsorted(cut.cuts["x"], values[known])
        assert ((np.diff(intervals) > 0) == (np.diff(labels[known]) > 0)).all()
        assert (
            method == "uniform" or not known.any() or len(set(intervals)) == len(cut.cuts["x"]) + 1
        )


def test_the_methods(xp):
    generator = np.random.default_rng(0)
    x = np.arange(3000) / 100
    data = {
        "x": x,
        "noise": generator.permutation(x),
        "few": np.arange(3000) % 5,
        "t": ["a"] * 3000,
    }
    context = xp.context(data, (x > 7.005) & (x < 21.005))
    assert gx.discretize(context).cuts == {
        "x": (7.005, 21.005),
        "noise": pytest.approx([6, 12, 18, 24], abs=0.01),
    }
    assert gx.discretize(context, "mdl").cuts == {"x": (7.005, 21.005), "noise": (), "few": ()}
    assert gx.discretize(context, "uniform", intervals=2).cuts["few"] == (2,)
    assert context.cuts == {} and gx.discretize(gx.discretize(context)).cuts.keys() == {
        "x",
        "noise",
    }


def test_mdl_on_iris(public):
    cuts = gx.discretize(gx.read(public("tables/iris.csv"), "Species"), "mdl").cuts
    assert cuts["Petal.Width"] == (0.8, 1.75) and cuts["Sepal.Length"] == (5.55, 6.15)


def test_cuts_carry_over_to_new_rows():
    old = gx.discretize(
        gx.Context({"x": np.arange(1.0, 11)}, np.arange(10) % 2), "quantile", intervals=2
    )
    raw = gx.Context({"x": [5, 5.01, np.nan, -np.inf, np.inf]}, [1, 1, 1, 1, 0])
    new = gx.discretize(raw, old.cuts)
    table = gx.evidence(gx.partition(old) + gx.partition(new))
    assert dict(zip(table["condition"], table["support"], strict=True)) == {
        "x = (-inf, 5]": 7,
        "x = (5, inf)": 7,
        "x = ?": 1,
    }
    assert_allclose(gx.pca(old).transform(raw), gx.pca(old).transform(new))
    for other in raw, gx.discretize(raw, {"x": [4]}):
        with pytest.raises(gx.InputError, match="cut differently"):
            gx.partition(old) + gx.partition(other)


def test_dates_are_cut_as_dates():
    days = [datetime.date(2020, 1, day) for day in range(1, 11)]
    cut = gx.discretize(gx.Context({"day": days}, [0, 1] * 5), "quantile", intervals=2)
    assert gx.evidence(cut)["condition"][0] == "day = (-inf, 2020-01-05]"


def test_float32s_are_cut_as_they_are_written(xp):
    values = np.array([0.05, 0.1, 0.2, 0.3], np.float32)
    context = xp.context(values[:, None])
    assert xp.host(gx.discretize(context, {"a0": [0.1, 0.3]}).labels()).tolist() == [0, 0, 1, 1]
    assert xp.host(gx.discretize(context, "quantile", intervals=4).labels()).tolist() == [
        0,
        1,
        2,
        3,
    ]


def test_cuts_print_short():
    pairs = [
        (0.123, 0.3456),
        (17, 18),
        (17, 31),
        (-1, 1),
        (1, math.nextafter(1, 2)),
        (-math.inf, -3),
    ]
    assert [short_number(*map(float, pair)) for pair in pairs] == [0.2, 17, 20, 0, 1, -4]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("median", "unknown method"),
        ([1, 2], "unknown method"),
        ("mdl", "needs a decision"),
        ({"x": [2, 1]}, "rising order"),
        ({"x": 5}, "rising order"),
        ({"t": [1]}, "holds labels"),
        ({"y": [1]}, "unknown column to cut"),
    ],
)
def test_bad_methods(method, message):
    with pytest.raises(gx.InputError, match=message):
        gx.discretize({"x": [1, 2], "t": ["a", "b"]}, method)


@pytest.mark.parametrize("function", [gx.select_attributes, gx.importance, gx.least_squares])
def test_a_decision_is_needed(function):
    with pytest.raises(gx.InputError, match="needs a decision"):
        function(np.eye(3))
