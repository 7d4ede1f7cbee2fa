import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gpuctx as gx
from gpuctx.bayes import search


def every_rule(matrix, decision, weights, sign, longest, least):
    """Return the information, condition, support and hits of each rule, best first."""
    prior, shares, found = Fraction(int(weights @ decision), int(weights.sum())), {}, []
    values = [(j, v) for j in range(matrix.shape[1]) for v in np.unique(matrix[weights > 0, j])]
    for length in range(1, longest + 1):
        for rule in itertools.combinations(values, length):
            holds = np.all([matrix[:, j] == v for j, v in rule], axis=0) * weights
            support, hits = int(holds.sum()), int(holds @ decision)
            if support < max(least, 1):
                continue
            shares[rule] = share = Fraction(hits, support)
            parts = (shares[p] for n in range(1, length) for p in itertools.combinations(rule, n))
            if all(sign * share > sign * other for other in (prior, *parts)):
                pairs = (share, prior), (1 - share, 1 - prior)
                merit = support * sum(p * math.log(p / q) for p, q in pairs if p)
                found.append((merit, " & ".join(f"a{j} = {v}" for j, v in rule), support, hits))
    return sorted(found, key=lambda rule: -rule[0])


@given(
    seed=st.integers(0, 10**6),
    sign=st.sampled_from([1, -1]),
    longest=st.integers(1, 5),
    least=st.sampled_from([0, 1, 5]),
    top=st.sampled_from([1, 7, 1000]),
)
def test_rules_by_brute_force(xp, monkeypatch, seed, sign, longest, least, top):
    monkeypatch.setattr(search, "BATCH_RULES", 40)
    monkeypatch.setattr(search, "WORK_FOR_EACH_CLASS", 0 if seed % 5 < 2 else 2**9)
    generator = np.random.default_rng(seed)
    matrix = generator.integers(0, [2, 3, 2, 3, 2], (70, 5))
    matrix[:, 4] = matrix[:, 0] if seed % 3 == 0 else matrix[:, 4]
    decision = (matrix[:, 0] + matrix[:, 1] == 2) ^ (generator.random(70) < seed % 4 / 8)
    weights = generator.integers(0, 9, 70) if seed % 2 else np.ones(70, int)
    expected = every_rule(matrix, decision, weights, sign, longest, least)
    table = gx.rules(
        xp.context(matrix, decision, weights=weights), True,
        direction="raise" if sign > 0 else "lower", max_length=longest, min_support=least, top=top,
    )  # fmt: skip
    assert xp.host(table["information"]) == pytest.approx([rule[0] for rule in expected[:top]])
    found = zip(table["condition"], xp.host(table["support"]), xp.host(table["hits"]), strict=True)
    assert len(set(found) & {rule[1:] for rule in expected}) == len(table)
    assert xp.host(table["length"]).tolist() == [c.count("=") for c in table["condition"]]


def test_q_values_count_every_candidate(xp):
    generator = np.random.default_rng(0)
    matrix = generator.integers(0, [2, 3, 4], (200, 3))
    decision = generator.random(200) < 0.2 + 0.5 * (matrix[:, 1] == 2)
    table = gx.rules(xp.context(matrix, decision), None, top=6)
    padded = np.append(xp.host(table["p_value"]), np.ones(3 * 4 * 5 - 1 - 6))
    assert xp.host(table["q_value"]) == pytest.approx(stats.false_discovery_control(padded)[:6])
    assert table["sentence"][0].startswith("IF a1 = 2 THEN decision (LS ")
    assert xp.host(table["first_row"])[0] == np.argmax(matrix[:, 1] == 2)


def test_shuffled_decisions_seldom_give_a_significant_rule():
    generator = np.random.default_rng(0)
    matrix, decision = generator.integers(0, 3, (400, 8)), np.arange(400) < 150
    tables = (
        gx.rules(gx.Context(matrix, generator.permutation(decision)), True) for _ in range(100)
    )
    assert sum(table["q_value"].min() < 0.05 for table in tables) <= 5


def test_numbers_are_cut_and_ids_set_aside():
    x = np.random.default_rng(0).random(3000).round(2)
    context = gx.Context({"id": np.arange(3000), "x": x}, x > 0.7)
    for source in context, gx.partition(context):
        assert gx.rules(source, True, min_support=1)["condition"].tolist() == ["x = (0.705, inf)"]


def test_nothing_to_find():
    for context in (
        gx.Context({"a": [0, 1] * 9}, [True] * 18),
        gx.Context({"a": [1] * 4}, [0, 1] * 2),
    ):
        table = gx.rules(context, True)
        assert len(table) == len(table.to_arrow()) == 0 and "(0 rows)" in repr(table)


def test_mushrooms(public):
    context = gx.read(public("tables/mushrooms.csv"), "type")
    assert "IF odor = f THEN p (LS ∞, LN 0.45)" in gx.rules(context, "p")["sentence"]
    lowering = gx.rules(context, "p", direction="lower", max_length=1)
    assert lowering["sentence"][0] == "IF odor = n THEN p is less likely (LS 0.038, LN 5.1)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"direction": "up"}, "unknown direction"),
        ({"top": 0}, "top must be a whole number, 1 or more"),
        ({"min_support": 0.1}, "min_support must be a whole number"),
        ({"outcome": None}, "name one outcome"),
        ({"max_length": 13}, "the limit is 12"),
        ({"max_length": 6}, "the limits are .* lower max_length"),
    ],
)
def test_bad_input(options, message):
    generator = np.random.default_rng(0)
    context = gx.Context(generator.random((4000, 150)) < 0.5, generator.integers(0, 3, 4000))
    with pytest.raises(gx.InputError, match=message):
        gx.rules(context, **{"outcome": 1, **options})
