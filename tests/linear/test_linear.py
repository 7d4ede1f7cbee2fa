import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import MODERATE, examples

import gpuctx as gx


def columns_of(path, **options):
    frame = pd.read_csv(path, **options)
    return {str(name): column.to_numpy() for name, column in frame.items()}


@given(examples(MODERATE), st.sampled_from([1, 2, 5, 100]))
def test_covariance_in_any_blocks_equals_the_dense_one(xp, block_rows, example, length):
    block_rows(length)
    names, design = example.design()
    if len(design) < 2:
        with pytest.raises(gx.InputError, match="at least 2 rows"):
            gx.covariance(example.context(xp))
        return
    found = gx.covariance(example.context(xp))
    assert list(found.columns) == names
    assert_allclose(xp.host(found.matrix), np.atleast_2d(np.cov(design.T)), rtol=1e-10, atol=1e-10)
    assert_allclose(xp.host(found.means), design.mean(0), rtol=1e-12, atol=1e-12)
    constant = (design == design[0]).all(0)
    assert (
        np.isnan(np.diag(xp.host(gx.correlation(example.context(xp)).matrix))) == constant
    ).all()


@given(examples(MODERATE, fewest=2), st.data())
def test_moments_add_by_name_and_value(xp, example, data):
    counted = [number for number, *_ in example.rows()]
    cut = data.draw(st.integers(counted[0] + 1, counted[-1]))
    first, second = example.take(slice(cut)), example.take(slice(cut, None))
    second.columns = dict(reversed(second.columns.items()))
    total = gx.covariance(gx.moments(first.context(xp)) + gx.moments(second.context(xp)))
    names, design = example.design()
    assert list(total.columns) == names
    assert_allclose(xp.host(total.matrix), np.atleast_2d(np.cov(design.T)), rtol=1e-10, atol=1e-10)


def test_moments_include_the_decisions():
    summary = gx.moments(gx.Context({"x": [1.0, 2, 4], "y": [2.0, 4, 8]}, "y")).comoments
    assert [name for name, _ in summary.terms] == ["x", "y"]
    assert_allclose(summary.matrix, np.array([[1, 2], [2, 4]]) * 14 / 3)
    with pytest.raises(gx.InputError, match="'x' holds numbers in one table and labels"):
        gx.moments({"x": [1, 2]}) + gx.moments({"x": ["a", "b"]})


@given(examples(MODERATE, fewest=2))
def test_components_diagonalise_and_scores_invert(xp, example):
    context, (_, design) = example.context(xp), example.design()
    found = gx.pca(context, standardize=False)
    vectors, values = xp.host(found.components).T, xp.host(found.variances)
    covariance = np.atleast_2d(np.cov(design.T))
    assert_allclose(covariance @ vectors, vectors * values, atol=1e-10 * max(1, values[0]))
    assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-10)
    assert (np.diff(values) <= 0).all() and values[-1] >= 0
    assert_allclose(xp.host(found.loadings), (vectors * np.sqrt(values)).T)

    standard = gx.pca(context)
    objects = [number for number, _, _, weight in example.rows() for _ in range(weight)]
    restored = xp.host(standard.inverse_transform(standard.transform(context)))
    assert_allclose(restored[objects], design, atol=1e-8)
    varying = sum(
        len({row[at] for _, row, _, _ in example.rows()} - gaps) > 1
        for at, gaps in enumerate(
            set() if column.dtype == object else {None} for column in example.columns.values()
        )
    )
    assert xp.host(standard.variances).sum() == pytest.approx(varying)


def test_usarrests(xp, public):
    found = gx.pca(xp.context(columns_of(public("tables/USArrests.csv")), ignore="rownames"))
    expected = [1.5748783, 0.9948694, 0.5971291, 0.4164494]
    assert_allclose(np.sqrt(xp.host(found.variances)), expected, atol=5e-8)
    assert_allclose(
        xp.host(found.components)[0], [0.5358995, 0.5831836, 0.2781909, 0.5434321], atol=5e-8
    )


def test_iris(xp, public):
    context = xp.context(columns_of(public("tables/iris.csv")), "Species", ignore="rownames")
    expected = [2.9184978, 0.9140305, 0.1467569, 0.0207148]
    assert_allclose(xp.host(gx.pca(context).variances), expected, atol=5e-8)
    shares = [(0.5, 1), (0.95, 2), (0.96, 3), (1.0, 4), (1, 1), (3, 3)]
    assert [(share, gx.pca(context, share).components.shape[0]) for share, _ in shares] == shares
    assert xp.host(gx.pca(context, 2).variance_ratios).sum() == pytest.approx(0.958132, abs=1e-6)


def test_wine(xp, public):
    found = gx.pca(xp.context(columns_of(public("tables/wine.data"), header=None), "0"), 3)
    assert_allclose(np.sqrt(xp.host(found.variances)), [2.1692972, 1.5801816, 1.2025273], atol=5e-8)


def test_mushrooms(xp, public):
    found = gx.pca(gx.read(public("tables/mushrooms.csv"), "type", backend=xp.backend))
    assert (len(found.columns), found.rank) == (117, 85)
    assert found.variances.sum() == pytest.approx(21)  # veil_type is constant


@pytest.mark.parametrize("length", [100, 2000])
@pytest.mark.parametrize(
    ("number", "mean", "deviation"),
    [(1, 10000002, 1), (2, 1.2, 0.1), (3, 1000000.2, 0.1), (4, 10000000.2, 0.1)],
)
def test_nist(xp, public, block_rows, length, number, mean, deviation):
    block_rows(length)
    values = re.split(r"-{5,}", public(f"nist/NumAcc{number}.dat").read_text())[-1].split()
    found = gx.covariance(xp.context(np.array(values, float)[:, None]))
    assert xp.host(found.means)[0] == pytest.approx(mean, rel=1e-14)
    assert xp.host(found.matrix)[0, 0] ** 0.5 == pytest.approx(deviation, rel=1e-7)


@pytest.mark.parametrize("length", [37, 1000])
def test_a_large_mean_costs_no_digits(xp, block_rows, length):
    block_rows(length)
    matrix = np.tile([[2, 2], [-2, -2], [1, -1], [-1, 1]], (250, 1)) + 1.7e9
    found = gx.pca(xp.context(matrix), standardize=False)
    assert_allclose(xp.host(found.variances), [4000 / 999, 1000 / 999], rtol=1e-13)


@pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("value", [1.0, 3.0])
def test_twenty_million_float32s(backend, value):
    column = np.full((20_000_000, 1), value, np.float32)
    found = gx.covariance(gx.Context(column, backend=backend))
    assert (found.means.tolist(), found.matrix.tolist()) == ([value], [[0.0]])


def test_a_constant_column(xp, block_rows):
    block_rows(7)
    matrix = np.column_stack([np.full(50, 0.1), np.arange(50) * 0.3, np.arange(50) * -7.0])
    matrix[[3, 20], 0] = np.nan
    expected = [[np.nan] * 3, [np.nan, 1, -1], [np.nan, -1, 1]]
    assert_allclose(xp.host(gx.correlation(xp.context(matrix)).matrix), expected)
    assert gx.pca(xp.context(matrix)).rank == 1
    assert gx.pca(xp.context(matrix[:, :1])).rank == 0


@pytest.mark.parametrize("value", [0.0, 1.0])
@pytest.mark.parametrize("length", [2, 3, 5, 7])
def test_a_constant_flag_with_gaps_in_some_blocks(xp, block_rows, value, length):
    block_rows(length)
    flags = np.where(np.isin(np.arange(23), [0, 9]), np.nan, value)
    assert xp.host(gx.covariance(xp.context(flags[:, None])).matrix).tolist() == [[0.0]]


def test_an_array_to_transform_has_the_attributes_or_the_given_columns():
    matrix = np.random.default_rng(0).normal(size=(9, 4))
    found = gx.pca(gx.Context(matrix, "a0"))
    assert_allclose(found.transform(matrix), found.transform(matrix[:, 1:]))
    with pytest.raises(gx.InputError, match="must have 3 columns, not 5"):
        found.transform(np.ones((2, 5)))


def test_a_duplicated_column_whitens_to_finite_scores(xp):
    base = np.random.default_rng(0).normal(size=(60, 2))
    matrix = xp.array(base[:, [0, 1, 0]])
    found = gx.pca(xp.context(matrix))
    scores = found.transform(matrix, whiten=True)
    assert_allclose(np.cov(xp.host(scores).T), np.diag([1, 1, 0]), atol=1e-12)
    assert (xp.host(scores)[:, 2] == 0).all()
    assert_allclose(xp.host(found.inverse_transform(scores, whiten=True)), xp.host(matrix))


@pytest.mark.parametrize("seed", range(5))
def test_tied_entries_give_the_sign_to_the_earliest(xp, seed):
    base = np.random.default_rng(seed).normal(size=(40, 2))
    found = gx.pca(xp.context(base @ [[1, -3], [0, 1]]))
    assert_allclose(xp.host(found.components), np.array([[1, -1], [1, 1]]) / 2**0.5)


def test_far_more_columns_than_rows(xp):
    matrix = np.random.default_rng(0).normal(size=(20, 200_000))
    found = gx.pca(xp.context(matrix))
    standard = (matrix - matrix.mean(0)) / matrix.std(0, ddof=1)
    expected = np.linalg.svd(standard, compute_uv=False) ** 2 / 19
    vectors = xp.host(found.components)
    assert found.rank == 19
    assert_allclose(xp.host(found.variances), expected, atol=1e-7)
    assert_allclose(vectors @ vectors.T, np.eye(20), atol=1e-10)
    assert_allclose((standard @ vectors.T).var(0, ddof=1), expected, atol=1e-7)
    with pytest.raises(gx.InputError, match="limit of 20,000"):
        gx.covariance(xp.context(matrix))


@pytest.mark.parametrize("standardize", [True, False])
def test_a_wide_mixed_table_equals_its_moments(xp, standardize):
    generator = np.random.default_rng(0)
    data = {
        f"n{j}": np.where(generator.random(30) < 0.1, np.nan, generator.normal(5, 2, 30))
        for j in range(150)
    }
    data |= {f"t{j}": generator.choice(list("abc"), 30).tolist() for j in range(45)}
    data["id"] = [f"id{i}" for i in range(30)]
    decision = np.where(np.arange(30) == 4, np.nan, 1.0)
    context = xp.context(data, decision, weights=generator.integers(0, 9, 30))
    wide, tall = (
        gx.pca(given, 10, standardize=standardize) for given in (context, gx.moments(context))
    )
    assert (wide.columns, wide.rank, wide.notes) == (tall.columns, tall.rank, tall.notes)
    assert_allclose(xp.host(wide.variances), xp.host(tall.variances), rtol=1e-10)
    assert_allclose(xp.host(wide.components), xp.host(tall.components), atol=1e-9)


@pytest.mark.parametrize("shape", [(40, 3), (4, 300)])
@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e200])
def test_an_infinite_number_is_refused_by_name(xp, shape, value):
    matrix = np.random.default_rng(0).normal(size=shape)
    matrix[2, 1] = value
    with pytest.raises(gx.InputError, match="column 'a1' holds an infinite number"):
        gx.pca(xp.context(matrix))


def test_gaps_that_a_sample_would_miss(xp):
    matrix = np.random.default_rng(0).normal(1e6, 1, (1000, 3))
    matrix[1, 0] = matrix[2:, 1] = np.nan
    filled = np.where(np.isnan(matrix), np.nanmean(matrix, 0), matrix)
    found = gx.covariance(xp.context(matrix))
    assert_allclose(xp.host(found.matrix), np.cov(filled.T), atol=1e-10)
    assert "a0 (1), a1 (998)" in found.notes[0]


@pytest.mark.parametrize("length", [100, 5000])
def test_rare_levels_are_pooled_and_ids_left_out(xp, block_rows, length):
    block_rows(length)
    states = np.random.default_rng(0).permutation(np.repeat(np.arange(51), np.arange(1, 52)))
    data = {"state": states, "id": [f"n{i}" for i in range(len(states))], "x": states * 0.5}
    context = xp.context(data, nominal="state")
    found = gx.covariance(context)
    assert found.columns == (*(f"state={i}" for i in range(31, 51)), "state=(other)", "x")
    design = np.column_stack([states[:, None] == np.arange(31, 51), states < 31, data["x"]])
    assert_allclose(xp.host(found.matrix), np.cov(design.T), atol=1e-12)
    assert "over 256 levels: id" in found.notes[0]
    assert xp.host(gx.pca(context).variances).sum() == pytest.approx(2)


def test_new_rows_are_matched_by_name_and_value():
    data = {"x": [1.0, 2, 4, 9], "k": ["a", "b", "b", "c"], "n": [1, 2, 2, 1]}
    found = pickle.loads(pickle.dumps(gx.pca(gx.Context(data, nominal="n"))))
    new = {"n": [1, 7], "extra": [0, 0], "k": ["c", "unseen"], "x": [9.0, np.nan]}
    assert_allclose(found.transform(new), [found.transform(data)[3], np.zeros(4)], atol=1e-12)
    with pytest.raises(gx.InputError, match="lack these columns: k, n"):
        found.transform({"x": [1.0]})
    with pytest.raises(gx.InputError, match="'x' held numbers"):
        found.transform(new | {"x": ["p", "q"]})
    with pytest.raises(gx.InputError, match="'x' holds an infinite"):
        found.transform(new | {"x": [1, np.inf]})
    with pytest.raises(gx.InputError, match="shape"):
        found.inverse_transform(np.zeros((1, 9)))


@pytest.mark.parametrize("components", [0, -1, 1.5, 4, True, "2", np.nan])
def test_bad_components(components):
    with pytest.raises(gx.InputError, match="component"):
        gx.pca(np.eye(3), components)


@pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("kind", [bool, np.float32])
def test_a_large_table_equals_numpy(backend, kind):
    generator = np.random.default_rng(0)
    matrix = (generator.random((300_001, 70), np.float32) * 3).astype(np.uint8).astype(kind)
    expected = np.linalg.eigvalsh(np.corrcoef(matrix.T))[::-1]
    assert_allclose(gx.pca(gx.Context(matrix, backend=backend)).variances, expected, rtol=1e-10)
