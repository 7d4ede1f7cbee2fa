import json

import numpy as np
import pytest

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
    assert ["a=0", "true", "3", "1", "inf", "0.25"] in [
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


def test_mushrooms(shared):
    report = str(gx.analyze(gx.read(shared("tables/mushrooms.csv"), "type")))
    lines = [line.split() for line in report.splitlines()]
    assert "odor = f p 2,160 1 inf 0.4484".split() in lines
    assert "8,124 objects with 22 attributes, in 8,124 classes" in report
    assert "rank 85" in report
