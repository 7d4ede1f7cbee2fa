import json

import numpy as np
import pytest
from hypothesis import given
from oracle import examples

import gpuctx as gx


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_the_report_and_its_json(xp):
    data = {"a": np.array([0, 0, 0, 1, 1, 1, 1]), "b": np.array([5.0, 5, 6, 5, 5, 6, 6])}
    analysis = gx.analyze(xp.context(data, np.array([1, 1, 1, 0, 0, 1, np.nan])), attributes="a")
    found = strict_json(analysis.to_json())
    assert [found[key] for key in ("rows", "left_out", "classes")] == [6, 1, 4]
    assert (found["attributes"], found["examined"], found["outcomes"]) == (
        ["a", "b"],
        ["a"],
        [True],
    )
    assert [(row["condition"], row["ls"]) for row in found["evidence"]] == [
        ("a = 0", "inf"),
        ("a = 1", 0.25),
    ]
    assert found["pca"]["variances"] == [pytest.approx(1)]
    assert ["a", "=", "0", "true", "3", "1", "inf", "0.25", "0.82–inf"] in [
        line.split() for line in str(analysis).splitlines()
    ]
    assert "1 row with a missing decision" in str(analysis)


def test_no_decision(xp):
    analysis = gx.analyze(xp.context(np.eye(3)))
    assert "No decision" in str(analysis)
    assert strict_json(analysis.to_json())["pca"]["rank"] == 2


def test_what_cannot_be_computed_is_noted():
    analysis = gx.analyze(gx.Context({"x": [1, np.inf]}, [True, True]))
    found = strict_json(analysis.to_json())
    assert (found["pca"], found["evidence"][0]["ls"]) == (None, None)
    assert "holds for every object" in found["notes"][0]
    assert "'x' holds an infinite number" in found["notes"][1]
    assert "Nothing here moves" in str(analysis)


def test_a_wide_table_fits_the_terminal():
    generator = np.random.default_rng(0)
    names = [f"a rather long name for column {j}" for j in range(40)]
    matrix = generator.integers(0, 3, (5, 40))[generator.integers(0, 5, 200)]
    report = str(gx.analyze(gx.Context(matrix, generator.integers(0, 15, 200), names=names)))
    assert max(map(len, report.splitlines())) <= 80


def test_it_cuts_sets_aside_and_selects(xp):
    generator = np.random.default_rng(0)
    x, noise = generator.normal(size=(2, 600))
    data = {"id": np.arange(600), "name": [f"n{i}" for i in range(600)], "one": np.ones(600)}
    data |= {"noise": noise, "x": x, "twice": 2 * x + 1, "price": np.sort(noise) + 50 * x}
    analysis = gx.analyze(xp.context(data, "price"))
    found, report = strict_json(analysis.to_json()), " ".join(str(analysis).split())
    assert (found["ids"], found["constants"], found["selected"]) == (["id", "name"], ["one"], ["x"])
    assert (found["classes"], len(found["outcomes"]), found["evidence_total"]) == (600, 5, 25)
    assert sorted(found["cuts"]) == ["noise", "price", "twice", "x"]
    assert [row["attribute"] for row in found["importance"]] == ["noise", "x", "twice"]
    assert found["dependency"] > 0.3 > 0.01 > found["shuffled_dependency"]
    for sentence in (
        "as ids, with hardly a repeat: id, name",
        "Cut the decision price",
        "twice = 2·x + 1",
    ):
        assert sentence in report


def words(context):
    return " ".join(str(gx.analyze(context)).split())


def test_near_copies_and_near_sums_are_redundant():
    a, b, km = np.random.default_rng(0).uniform(1, 1000, (3, 500))
    data = {"km": km, "a": a, "b": b, "miles": km / 1.609344, "total": a + b}
    found = gx.analyze({name: values.round(2) for name, values in data.items()}).redundancy
    assert [pair[:2] for pair in found.pairs] == [("km", "miles")]
    assert [(f.column, *f.coefficients) for f in found.formulas] == [("total", "a", "b")]


def test_a_copy_among_more_columns_than_rows():
    matrix = np.random.default_rng(0).normal(size=(50, 60))[:, [*range(60), 7]]
    assert "only pairs of columns were compared. - a7 and a60 have" in words(matrix)


def test_it_says_what_selection_and_gamma_cannot_see(titanic_file):
    shops = np.arange(2000) % 100
    assert "over 64 values: shop" in words(gx.Context({"shop": shops}, shops % 2, nominal="shop"))
    assert "mixed classes too takes: class, sex, age" in words(
        gx.read(titanic_file, "survived", weights="people")
    )
    days = np.arange("2020-01-01", "2020-01-11", dtype="datetime64[D]")
    assert "Cut day at 2020-01-02, 2020-01-04" in words({"day": days})


def test_a_named_value_keeps_the_decision_uncut():
    context = gx.Context({"a": np.arange(60) % 3}, np.arange(60) % 12)
    assert len(gx.analyze(context).outcomes) == 5
    assert gx.analyze(context, 7).positives == {7: 5}


def test_attributes_left_out_are_not_counted_by_decision(monkeypatch):
    monkeypatch.setattr("gpuctx.summaries.counts.indicator.MAX_COUNT_CELLS", 5000)
    generator = np.random.default_rng(0)
    context = gx.Context(generator.integers(0, 4, (300, 12)), generator.random((300, 6)) < 0.5)
    assert gx.analyze(context, attributes="a0").classes == 300
    with pytest.raises(gx.InputError, match="past the limit of 5,000"):
        gx.analyze(context)


@given(examples())
def test_any_table_gets_a_report(example):
    analysis = gx.analyze(gx.Context(example.columns, example.decision, weights=example.weights))
    assert strict_json(analysis.to_json())["classes"] == len(example.classes())
    assert max(map(len, str(analysis).splitlines())) <= 80


def test_mushrooms(public):
    report = str(gx.analyze(gx.read(public("tables/mushrooms.csv"), "type")))
    lines = [line.split() for line in report.splitlines()]
    assert "odor = f p 2,160 1 inf 0.4484 600–inf".split() in lines
    assert "8,124 objects with 22 attributes, in 8,124 classes" in report
    assert "rank 85" in report
    assert "Set aside as constant: veil_type" in report
