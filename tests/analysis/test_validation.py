"""The held-out check of `analyze`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import gpuctx as gx


def drifting():
    """Return a frame in which `a` decides until day 14, and then its opposite does."""
    generator = np.random.default_rng(0)
    day, (a, b) = np.arange(2000) // 100, generator.integers(0, 3, (2, 2000))
    late = (a == np.where(day < 15, 0, 2)) ^ (generator.random(2000) < 0.15)
    return pd.DataFrame(
        {"day": day, "a": a, "b": b, "x": generator.normal(size=2000), "late": late}
    )


def test_a_split_by_a_column_equals_fitting_to_its_first_values(xp):
    frame = drifting()
    columns = {name: frame[name].to_numpy() for name in frame}
    analysis = gx.analyze(xp.context(columns, "late"), split_by="day")
    past, future = frame[:1500].drop(columns="day"), frame[1500:]
    chances = gx.classifier(gx.Context(past, "late")).predict_proba(future)[:, 0]
    check = analysis.held_out
    assert (check.fitted_rows, check.rows, check.first_held) == (1500, 500, "15")
    assert check.log_loss == pytest.approx(log_loss(future["late"], chances))
    assert check.prior_log_loss == pytest.approx(
        log_loss(future["late"], [past["late"].mean()] * 500)
    )
    assert check.auc == pytest.approx(roc_auc_score(future["late"], chances))
    best, expected = analysis.raising_rules.head(1), future[future["a"] == 0]["late"]
    assert best["condition"][0] == "a = 0" and xp.host(best["support"])[0] == (past["a"] == 0).sum()
    assert xp.host(best["held_out_support"])[0] == len(expected)
    assert xp.host(best["held_out_probability"])[0] == pytest.approx(expected.mean())
    assert (xp.host(analysis.lowering_rules["ls"]) < 1).all()


def test_each_outcomes_rules_keep_their_own_held_out_counts(xp):
    """The last outcome has all the best rules, and one of them a value that is never held out."""
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.integers(0, 4, (4000, 5)), columns=list("abcde"))
    strong = generator.random(4000) < np.where((frame < 2).sum(axis=1) > 2, 0.9, 0.02)
    frame = frame.assign(day=np.arange(4000) // 200, kind=np.where(strong, 9, frame["e"] % 4))
    frame.loc[:400, ["a", "kind"]] = 7, 9
    columns = {name: frame[name].to_numpy() for name in frame}
    analysis, future = gx.analyze(xp.context(columns, "kind"), split_by="day"), frame[3000:]
    for rule in [*analysis.raising_rules.records(), *analysis.lowering_rules.records()]:
        held = future.query(rule["condition"].replace("=", "=="))
        assert rule["held_out_support"] == len(held)
        share = (held["kind"] == rule["outcome"]).mean()
        assert rule["held_out_probability"] == pytest.approx(share, nan_ok=True)
    assert "a = 7" in analysis.raising_rules["condition"]


def test_a_random_split_hides_drift():
    context = gx.Context(drifting(), "late")
    by_chance, by_day = (gx.analyze(context, attributes="a", split_by=by) for by in (None, "DAY"))
    assert by_chance.held_out.auc > 0.7 > 0.4 > by_day.held_out.auc
    assert "those with day from 15 on" in " ".join(str(by_day).split())
    assert by_chance.to_json() == gx.analyze(context, attributes="a").to_json()


def test_noise_predicts_nothing():
    generator = np.random.default_rng(0)
    found = gx.analyze(gx.Context(generator.normal(size=(2400, 25)), generator.random(2400) < 0.4))
    assert abs(found.held_out.auc - 0.5) < 0.07 and not found.possible_leaks
    assert found.held_out.log_loss == pytest.approx(found.held_out.prior_log_loss, abs=0.02)


def test_a_weighted_row_is_divided(titanic_file, block_rows):
    found = json.loads(gx.analyze(gx.read(titanic_file, "survived", weights="people")).to_json())
    assert 480 < found["held_out"]["rows"] < 620 and found["held_out"]["auc"] > 0.7
    best = found["rules"]["raise"][0]
    assert (
        best["outcome"] == "Yes" and abs(best["probability"] - best["held_out_probability"]) < 0.1
    )
    block_rows(3)
    again = json.loads(gx.analyze(gx.read(titanic_file, "survived", weights="people")).to_json())
    assert (again["rules"], again["held_out"]) == (found["rules"], found["held_out"])


def test_an_outcome_that_only_the_held_out_rows_have():
    day = np.arange(40)
    context = gx.Context(
        {"day": day, "a": day % 2}, np.where(day > 35, "new", np.where(day % 2, "odd", "even"))
    )
    for outcome in None, "new":
        assert np.isfinite(gx.analyze(context, outcome, split_by="day").held_out.log_loss)


def test_a_leak_is_named():
    frame = drifting()
    analysis = gx.analyze(gx.Context(frame.assign(refund=frame["late"] * 20), "late"))
    assert analysis.possible_leaks == ("refund",) and "Possible leak: refund explains" in str(
        analysis
    )


def test_a_leak_of_one_outcome_or_one_decision():
    kind, other = np.random.default_rng(0).integers(0, 8, (2, 2000))
    data = {"flag": kind == 0, "copy": other, "kind": kind, "other": other}
    assert gx.analyze(gx.Context(data, "kind"), 0).possible_leaks == ("flag",)
    assert gx.analyze(gx.Context(data, ["kind", "other"])).possible_leaks == ("copy",)


def test_a_long_search_stops_short_and_says_so(monkeypatch):
    monkeypatch.setattr("gpuctx.analysis.validation.PATIENCE", 0)
    monkeypatch.setattr("gpuctx.analysis.validation.RULES_ALWAYS_TRIED", 0)
    assert "stopped at 1 condition" in " ".join(
        str(gx.analyze(gx.Context(drifting(), "late"))).split()
    )


def test_bad_input():
    context = gx.Context({"one": [1] * 4, "a": [0, 1] * 2}, [0, 1] * 2)
    assert "too few objects" in str(gx.analyze(context))
    assert gx.analyze(context, split_by="a").held_out is None
    with pytest.raises(gx.InputError, match="leaves 2 objects on one side"):
        gx.analyze(gx.Context({"a": np.arange(99) > 96}, np.arange(99) % 2), split_by="a")
    for name, message in ("one", "has one value"), ("date", "unknown attribute to split by"):
        with pytest.raises(gx.InputError, match=message):
            gx.analyze(context, split_by=name)
