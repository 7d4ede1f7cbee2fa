import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuctx as gx
from gpuctx import InferenceNetwork, Rule

PRIORS = {"E1": 0.2, "E2": 0.4, "E3": 0.03, "H1": 0.1, "H2": 0.01}
RULES = [
    Rule("H1", "H2", 65, 0.01),
    Rule("E1", "H1", 2, 1e-6),
    Rule("E2", "H1", 100, 1e-6),
    Rule("E3", "H2", 300, 1e-4),
]
TEXTBOOK = InferenceNetwork(PRIORS, RULES)
OBSERVED = {"E1": 0.7, "E2": 0.6, "E3": 0.02}


def test_the_textbook_network():
    assert TEXTBOOK.infer(OBSERVED) == pytest.approx(
        {**OBSERVED, "H1": 0.48747856, "H2": 0.12453452}
    )
    assert TEXTBOOK.infer({}) == PRIORS
    steps = TEXTBOOK.explain(OBSERVED)
    odds = 0.1 / 0.9 * steps[steps["hypothesis"] == "H1"]["ratio"].prod()
    assert odds / (1 + odds) == pytest.approx(steps["posterior"][1]) == 0.48747856


shares = st.floats(0.001, 0.999)


@given(shares, shares, st.floats(0, 1), st.floats(1, 1e4) | st.just(math.inf), st.floats(0, 1))
def test_one_rule_interpolates(expected, prior, belief, ls, ln):
    network = InferenceNetwork({"e": expected, "h": prior}, [Rule("e", "h", ls, ln)])
    points = gx.posterior(prior, ln), prior, gx.posterior(prior, ls)
    assert network.infer({"e": belief})["h"] == pytest.approx(
        np.interp(belief, [0, expected, 1], points)
    )


def test_arrays_equal_single_cases(xp):
    cases = np.random.default_rng(0).random((2, 6))
    cases[0, 3] = np.nan
    observed = {"E1": xp.array(cases[0]), "E2": xp.array(cases[1] < 0.5), "E3": 0.5}
    found, steps = TEXTBOOK.infer(observed), TEXTBOOK.explain(observed)
    for case, (first, second) in enumerate(cases.T):
        alone = {"E1": None if case == 3 else first, "E2": second < 0.5, "E3": 0.5}
        assert {n: xp.host(p)[case] for n, p in found.items()} == pytest.approx(
            TEXTBOOK.infer(alone)
        )
        ratios = xp.host(steps["ratio"])[xp.host(steps["case"]) == case]
        assert ratios == pytest.approx(TEXTBOOK.explain(alone)["ratio"])


def test_a_dataframe_of_cases():
    frame = pd.DataFrame({"E1": pd.array([True, None], "boolean"), "E2": [0.4, 0.4]})
    assert TEXTBOOK.infer(frame)["H1"] == pytest.approx([gx.posterior(0.1, 2), 0.1])


def test_and_or_not():
    evidence = gx.all_of("a", gx.negate(gx.any_of("b", "c")))
    network = InferenceNetwork(
        {"a": 0.9, "b": 0.2, "c": 0.4, "h": 0.1}, [Rule(evidence, "h", 9, 0.1)]
    )
    plain = InferenceNetwork({"e": 0.6, "h": 0.1}, [Rule("e", "h", 9, 0.1)])
    assert network.infer({"b": 0.25, "c": 0})["h"] == pytest.approx(plain.infer({"e": 0.75})["h"])
    assert network.infer({"a": 0.3})["h"] == pytest.approx(plain.infer({"e": 0.3})["h"])
    assert str(evidence) == "a AND NOT (b OR c)"


def test_certainty_factors():
    found = TEXTBOOK.infer(certainties={"E1": [-5, -2.5, 0, 2.5, 5]})
    assert found["E1"].tolist() == pytest.approx([0, 0.1, 0.2, 0.6, 1]) and found["H1"][2] == 0.1


def test_an_observed_hypothesis_overrides_its_rules():
    assert TEXTBOOK.infer({"E1": 0, "H1": 1})["H2"] == pytest.approx(gx.posterior(0.01, 65))
    assert "overrides its rules: H1" in TEXTBOOK.explain({"H1": 1}).notes[0]


def test_two_thousand_pieces_of_evidence_and_a_long_chain():
    names = [f"e{i}" for i in range(2001)]
    priors = dict.fromkeys([*names, "h"], 0.5)
    network = InferenceNetwork(priors, [Rule(name, "h", 1e30, 1e-30) for name in names])
    assert network.infer(dict.fromkeys(names, 1))["h"] == 1
    balanced = {name: float(i < 1000) for i, name in enumerate(names[:2000])}
    assert network.infer(balanced)["h"] == pytest.approx(0.5)
    links = [Rule(a, b, math.inf, 0) for a, b in itertools.pairwise(names)]
    assert InferenceNetwork(priors, links).infer({"e0": 0.9})["e2000"] == pytest.approx(0.9)


def test_learning(xp, titanic_file):
    frame = pd.read_csv(titanic_file)
    columns = {name: frame[name].tolist() for name in ("sex", "survived")}
    network = InferenceNetwork.learn(
        xp.context(columns, "survived", weights=frame["people"].to_numpy()), "Yes"
    )
    (rule,) = network.rules
    assert (rule.evidence, rule.hypothesis) == ("sex = Female", "survived = Yes")
    assert (rule.ls, rule.ln) == pytest.approx(
        (344.5 / 712 / (126.5 / 1491), 367.5 / 712 / (1364.5 / 1491))
    )
    assert network.infer({"sex=female": 1})["survived = Yes"] == pytest.approx(0.73, abs=0.005)


@given(st.lists(st.text(), min_size=3, max_size=3, unique=True), shares)
def test_a_file_gives_the_same_network(tmp_path, names, prior):
    a, b, h = names
    rules = [
        Rule(gx.any_of(a, gx.negate(gx.all_of(a, b))), h, math.inf, 0),
        Rule(a, b, 1 / prior, 0.3),
    ]
    for network in (InferenceNetwork(dict.fromkeys(names, prior), some) for some in (rules, [])):
        network.save(tmp_path / "network.toml")
        assert InferenceNetwork.load(tmp_path / "network.toml") == network


def test_format_1_as_windows_saves_it(tmp_path):
    text = (Path(__file__).parents[2] / "examples" / "flu.toml").read_text()
    (path := tmp_path / "flu.toml").write_text(text, "utf-8-sig", newline="\r\n")
    found = InferenceNetwork.load(path).infer({"fever": 1, "cough": 1})
    assert found["flu"] == pytest.approx(gx.posterior(0.05, 15))


RULE = '[priors]\na = 0.5\nb = 0.5\n[[rules]]\nhypothesis = "b"\nls = 2\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[priors\n", "not valid TOML.*line 1"),
        ("format = 2", "format 2.*upgrade"),
        ("", "lacks priors"),
        ("[priors]\nx.y = 0.5", "put it in quotes"),
        ("[priors]\na = '0.5'", "prior of 'a' must be a probability"),
        (RULE + "evidence = 'a'", "rule 1 lacks ln"),
        (RULE + "evidence = 'a'\nLN = 1", "unknown key 'LN'"),
        (RULE + "evidence = ['a']\nln = 1", "evidence of rule 1 must be"),
        (RULE + "evidence = {all_of = []}\nln = 1", "needs at least one"),
        (RULE + "evidence = 'c'\nln = 1", "unknown name 'c'"),
    ],
)
def test_a_bad_file(tmp_path, text, message):
    (path := tmp_path / "bad.toml").write_text(text)
    with pytest.raises(gx.InputError, match=f"bad.toml: .*{message}"):
        InferenceNetwork.load(path)


def clash(prior, observed):
    rules = [Rule("a", "h", math.inf, 0.5), Rule("b", "h", 0, 2)]
    return InferenceNetwork({"a": 0.5, "b": 0.5, "h": prior}, rules).infer(observed)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: InferenceNetwork(PRIORS, [*RULES, Rule("H2", "E1", 2, 0.5)]), "E1 → H1 → H2 → E1"),
        (lambda: InferenceNetwork({"a": 1.2}, []), "from 0 to 1, not 1.2"),
        (lambda: Rule("a", "b", -1, 1), "ls is -1; it must be a number that is not negative"),
        (lambda: Rule("a", "b", 2, math.nan), "ln is nan"),
        (lambda: TEXTBOOK.infer({"E9": 1}), "unknown name 'E9'; choose from: E1"),
        (lambda: TEXTBOOK.infer({"E1": [0.5, 1.5]}), "from 0 to 1, not 1.5 in case 1"),
        (lambda: TEXTBOOK.infer({"E1": math.nan}), "from 0 to 1, not nan"),
        (lambda: TEXTBOOK.infer({"E1": "0.5"}), "must be a number"),
        (lambda: TEXTBOOK.infer({"E1": [0, 1], "E2": [0, 1, 1]}), "E1 2, E2 3"),
        (lambda: TEXTBOOK.infer(certainties={"E1": 6}), "from -5 to 5"),
        (lambda: TEXTBOOK.infer({"E1": 1}, certainties={"e1": 1}), "observed twice"),
        (
            lambda: clash(0.5, {"a": [0.9, 1], "b": 1}),
            "'h' is proved both true and false in case 1",
        ),
        (lambda: clash(0, {"a": 1}), "both true and false"),
        (lambda: clash(1, {"b": 1}), "both true and false"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(gx.InputError, match=message):
        call()


def test_ratios_on_one_side_earn_a_warning():
    with pytest.warns(UserWarning, match="same side of 1"):
        InferenceNetwork({"a": 0.5, "b": 0.5}, [Rule("a", "b", 3, 2)])
