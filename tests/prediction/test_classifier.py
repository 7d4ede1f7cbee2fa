import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from oracle import examples
from scipy import optimize, special

import gpuctx as gx
from gpuctx.prediction import model
from gpuctx.prediction.logistic import fit_weights


def table(rows, seed=0):
    """Return columns, a decision and its true probability. `copy` repeats `a`."""
    generator = np.random.default_rng(seed)
    a, b, c = generator.integers(0, 2, (3, rows))
    colour, x = generator.choice(["red", "green", "blue"], rows), generator.normal(size=rows)
    chances = special.expit(1.5 * a + 2.5 * (b ^ c) + (colour == "red") + 2 * (x > 0) - 3.5)
    data = {"a": a, "copy": a, "b": b, "c": c, "colour": colour.tolist(), "x": x}
    return data, generator.random(rows) < chances, chances


def test_it_comes_near_the_truth(xp):
    (known, decision, _), (new, _, truth) = table(4000), table(500, seed=1)
    fitted = gx.classifier(xp.context(known, decision))
    chances = xp.host(fitted.predict_proba(xp.moved(new)))
    assert fitted.outcomes == (True,) and chances.shape == (500, 1)
    assert np.abs(chances[:, 0] - truth).mean() < 0.04
    assert xp.host(fitted.predict(xp.moved(new))).tolist() == (chances[:, 0] > 0.5).tolist()
    assert_allclose(
        chances, gx.classifier(gx.Context(known, decision)).predict_proba(new), atol=1e-9
    )


def test_a_sample_fits_the_weights_of_a_rare_outcome(monkeypatch):
    monkeypatch.setattr(model, "SAMPLED_OBJECTS", 2000)
    weights = np.array([10**9, 10**5, 10**9, 10**6])
    fitted = gx.classifier(gx.Context({"a": [0, 0, 1, 1]}, [0, 1, 0, 1], weights=weights))
    assert_allclose(fitted.predict_proba({"a": [0, 1]})[:, 0], [1e-4, 1e-3], rtol=0.1)


def test_blocks_and_weights_change_nothing(block_rows):
    data, _, chances = table(300)
    frame, labels = pd.DataFrame(data), np.array(list("zyx"))[(3 * chances).astype(int)]
    twice = np.repeat(np.arange(300), 2)
    expected = gx.classifier(gx.Context(frame, labels, weights=np.full(300, 2))).predict_proba(
        frame
    )
    block_rows(37)
    fitted = gx.classifier(gx.Context(frame.iloc[twice], labels[twice]))
    assert_allclose(fitted.predict_proba(frame), expected, atol=1e-12)
    assert fitted.outcomes == ("x", "y", "z") and (fitted.predict(frame) == labels).mean() > 0.9


def test_new_rows_are_matched_by_name_and_value():
    data, decision, _ = table(3000)
    fitted = pickle.loads(pickle.dumps(gx.classifier(gx.Context(data, decision))))
    expected, frame = fitted.predict_proba(data), pd.DataFrame(data)
    shuffled = frame[frame.columns[::-1]].assign(extra=[[1]] * 3000, a=frame["a"] == 1)
    for new in (
        shuffled,
        shuffled.astype({"colour": "category", "b": float}),
        pytest.importorskip("polars").DataFrame(data),
    ):
        assert_allclose(fitted.predict_proba(new), expected)
    assert_allclose(fitted.predict_proba(frame.to_numpy()[:3]), expected[:3])
    unseen = {**{name: [7] for name in data}, "colour": ["pink"], "x": [None]}
    assert_allclose(fitted.predict_proba(unseen), [[decision.mean()]])
    with pytest.raises(gx.InputError, match="lack these columns: colour"):
        fitted.predict(frame.drop(columns="colour"))
    with pytest.raises(gx.InputError, match="'x' held numbers or dates, but now holds other text"):
        fitted.predict(frame.assign(x="high"))
    with pytest.raises(gx.InputError, match="must have 6 columns, not 2"):
        fitted.predict(np.zeros((4, 2)))


def test_codes_read_as_numbers_match_their_text():
    fitted = gx.classifier(gx.Context({"ticket": ["12", "A5", "7"] * 20}, [1, 0, 0] * 20))
    assert fitted.predict({"ticket": [12, 7]}).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("known", "new"),
    [
        (["2.0", "unknown"], "2.0"),
        (["TRUE", "maybe"], "TRUE"),
        (["x", ""], "x"),
        (["", "x"], ""),
        (["Yes", "No"], "yes"),
        (["01/02/2020", "25/02/2020"], "01/02/2020"),
        (["1,500", "2,5"], "1,500"),
    ],
)
def test_a_new_row_alone_is_read_as_its_column_was(tmp_path, known, new):
    fitted = gx.classifier(gx.Context({"a": known * 20}, [1, 0] * 20))
    expected = fitted.predict_proba({"a": known[:1]})[0, 0]
    (path := tmp_path / "new.csv").write_text(f"a;b\n{new};0,5\n")
    for rows in {"a": [new]}, gx.read(path):
        assert fitted.predict_proba(rows)[0, 0] == expected > 0.9


def test_new_rows_keep_the_conventions_of_the_old():
    def chance(known, new, **options):
        return gx.classifier(gx.Context({"a": known * 20}, [1, 0] * 20, **options)).predict_proba(
            new
        )[0, 0]

    assert chance([-999.0, 1], {"a": [-999]}, missing=-999) > 0.9
    assert chance(["", "x"], {"a": [np.nan]}) > 0.9
    assert chance(["1", "9"], {"a": ["1.0", "1.5"]}) > 0.9
    with pytest.raises(gx.InputError, match="other decimal mark"):
        chance(["1.200", "2,5"], gx.Context({"a": ["1.200"]}))


@pytest.mark.parametrize(("rows", "width"), [(400, 1000), (100, 60)])
def test_luck_among_many_attributes_is_not_taken_for_evidence(rows, width):
    excess = []
    for generator in map(np.random.default_rng, range(5)):
        matrix, decision = generator.random((rows + 200, width)) < 0.3, generator.random(rows) < 0.3
        chances = gx.classifier(gx.Context(matrix[:rows], decision)).predict_proba(matrix[rows:])
        excess.append(np.mean(0.3 * np.log(0.3 / chances) + 0.7 * np.log(0.7 / (1 - chances))))
    assert np.mean(excess) < 0.03


def test_the_explanation_adds_up():
    data, decision, _ = table(3000)
    fitted, new = gx.classifier(gx.Context(data, decision)), pd.DataFrame(data)[:5]
    terms = fitted.explain(new, True)
    odds = np.bincount(terms["row"], terms["log_ratio"])
    assert_allclose(special.expit(odds), fitted.predict_proba(new)[:, 0])
    first = terms[terms["row"] == 0]["condition"].tolist()
    assert first[0] == "(prior)" and f"b = {new['b'][0]} & c = {new['c'][0]}" in first[-1]
    terms = fitted.explain(new)
    assert_allclose(np.bincount(terms["row"], terms["log_ratio"]), np.abs(odds))


def test_several_decisions():
    a = np.arange(60) % 3
    fitted = gx.classifier(
        gx.Context({"a": a, "big": a == 2, "name": np.array(list("xyz"))[a]}, ["big", "name"])
    )
    assert fitted.outcomes == (("big", True), ("name", "x"), ("name", "y"), ("name", "z"))
    assert fitted.predict_proba({"a": [2]}).round().tolist() == [[1, 0, 0, 1]]
    assert fitted.predict({"a": [2, 0]}).tolist() == [[True, "z"], [False, "x"]]
    assert set(fitted.explain({"a": [2]}, "name=y")["against"]) == {"z"}


def test_two_thousand_pieces_of_evidence():
    generator = np.random.default_rng(0)
    decision = np.arange(200) % 2 == 1
    matrix = decision[:, None] ^ (generator.random((200, 2000)) < 0.02)
    chances = gx.classifier(gx.Context(matrix, decision)).predict_proba(matrix)
    assert_allclose(chances[:, 0], decision, atol=0.01)


@given(examples())
def test_any_table_gets_probabilities(example):
    fitted = gx.classifier(gx.Context(example.columns, example.decision, weights=example.weights))
    chances = fitted.predict_proba(example.columns)
    assert chances.shape == (len(example.decision), len(example.outcomes()))
    assert ((chances >= 0) & (chances <= 1)).all()
    assert example.outcomes() == [True] or np.allclose(chances.sum(axis=1), 1)
    assert np.isfinite(fitted.explain(example.columns)["log_ratio"]).all()


def test_the_weights_are_the_constrained_optimum():
    generator = np.random.default_rng(0)
    values, weights = generator.integers(0, 3, 300), generator.uniform(0.5, 2, 300)
    signal = np.eye(3)[:, values] + generator.normal(size=(3, 300))
    features = generator.normal(size=(8, 1, 1)) * signal + 0.3 * generator.normal(size=(8, 3, 300))
    offsets = np.log([0.2, 0.3, 0.5])

    def loss(w):
        logs = special.log_softmax(offsets[:, None] + np.tensordot(w, features, 1), axis=0)
        return w @ w / 2 - logs[values, np.arange(300)] @ weights

    best = optimize.minimize(loss, np.ones(8), bounds=[(0, None)] * 8, tol=1e-12).x
    assert 0 < np.count_nonzero(best) < 8
    assert_allclose(fit_weights(features.copy(), offsets, values, weights), best, atol=1e-4)
