import math

import numpy as np
import pyarrow.csv
import pytest
from hypothesis import given
from oracle import examples, ratio

import gpuctx as gx

NUMBERS = ["support", "hits", "probability", "probability_if_absent", "ls", "ln", "information"]


def numbers(xp, table):
    return np.column_stack([xp.host(table[name]) for name in NUMBERS])


def by_definition(support, hits, positives, total):
    misses, negatives = support - hits, total - positives
    pairs = (hits, positives), (misses, negatives)
    return [
        support,
        hits,
        hits / support,
        (positives - hits) / (total - support) if support < total else math.nan,
        ratio(*pairs),
        ratio((positives - hits, positives), (negatives - misses, negatives)),
        sum(
            count * math.log(count / support / (overall / total))
            for count, overall in pairs
            if count
        ),
    ]


def expected_rows(sets, example):
    totals = np.sum(list(example.classes().values()), axis=0).tolist()
    return [
        by_definition(size, hits, positives, totals[1])
        for size, *counts in sets
        for hits, positives in zip(counts, totals[2:], strict=True)
    ]


def placed(xp, path, decision, weights=None):
    """Return a file's context, with a column of zeros that puts it in the tested namespace."""
    table = pyarrow.csv.read_csv(path)
    columns = {name: table[name] for name in table.column_names}
    return xp.context({**columns, "zero": np.zeros(len(table))}, decision, weights=weights)


@given(examples())
def test_classes_equal_the_definitions(xp, example):
    table, classes = gx.evidence(example.context(xp)), list(example.classes().values())
    expected = expected_rows([entry[1:] for entry in classes], example)
    np.testing.assert_allclose(numbers(xp, table), expected, rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(numbers(xp, table[::-1]), expected[::-1], rtol=1e-12, atol=1e-12)
    outcomes = example.outcomes()
    assert table["outcome"].tolist() == outcomes * len(classes)
    assert xp.host(table["first_row"]).tolist() == [c[0] for c in classes for _ in outcomes]


@given(example=examples())
def test_attribute_values_equal_the_definitions(xp, example):
    table = gx.attribute_evidence(example.context(xp))
    classes = example.classes()
    pairs = []
    sets = []
    for at, name in enumerate(example.columns):
        for value in sorted({row[at] for row in classes}, key=lambda v: (v is None, v)):
            pairs += [(name, value)] * len(example.outcomes())
            sets.append(
                np.sum([c[1:] for row, c in classes.items() if row[at] == value], 0).tolist()
            )
    assert list(zip(table["attribute"], table["value"], strict=True)) == pairs
    np.testing.assert_allclose(numbers(xp, table), expected_rows(sets, example), atol=1e-12)


@given(examples())
def test_odds_theorem_on_every_class(xp, example):
    classes = gx.partition(example.context(xp))
    priors = xp.host(classes.counts).sum(0) / xp.host(classes.sizes).sum()
    for outcome, prior in zip(classes.outcomes, priors, strict=True):
        table = gx.evidence(classes, outcome)
        for ratios, chances in ("ls", "probability"), ("ln", "probability_if_absent"):
            expected = xp.host(table[chances]) if 0 < prior < 1 else np.full(len(table), np.nan)
            np.testing.assert_allclose(
                xp.host(gx.posterior(prior, table[ratios])), expected, atol=1e-14
            )


def test_titanic(xp, titanic_file):
    context = placed(xp, titanic_file, "survived", "people").select(["class", "sex", "age", "zero"])
    table, by_value = gx.evidence(context, "Yes"), gx.attribute_evidence(context, "Yes")
    assert len(table) == 14
    for source, condition, expected in [
        (
            table,
            "class = 1st & sex = Female & age = Adult & zero = 0",
            [144, 140, 73.347398, 0.805256],
        ),
        (table, "class = 2nd & sex = Male & age = Child & zero = 0", [11, 11, np.inf, 0.9845288]),
        (by_value, "sex = Female", [470, 344, 5.7214297, 0.5638562]),
    ]:
        row = numbers(xp, source[source["condition"] == condition])
        np.testing.assert_allclose(row[:, [0, 1, 4, 5]], [expected], atol=5e-8, rtol=0)


def test_mushrooms(xp, public):
    table = gx.attribute_evidence(placed(xp, public("tables/mushrooms.csv"), "type"), "p")
    for value, expected in {
        "n": [3528, 120, 0.0378368269, 5.0988151175],
        "f": [2160, 2160, np.inf, 0.4484167518],
    }.items():
        row = numbers(xp, table[(table["attribute"] == "odor") & (table["value"] == value)])
        np.testing.assert_allclose(row[:, [0, 1, 4, 5]], [expected], atol=5e-11, rtol=0)


def test_a_prior_changes_only_the_probabilities(xp):
    context = xp.context(np.array([[0], [0], [0], [1], [1], [2]]), np.array([1, 1, 0, 0, 0, 1]))
    plain, subjective = (numbers(xp, gx.evidence(context, prior=p)) for p in (None, 0.2))
    np.testing.assert_array_equal(np.delete(plain, [2, 3], 1), np.delete(subjective, [2, 3], 1))
    np.testing.assert_allclose(subjective[:, 2:4], [[1 / 3, 1 / 9], [0, 3 / 7], [1, 1 / 7]])


@pytest.mark.parametrize(
    ("value", "word"), [(True, "every"), (False, "no"), (1.0, "every"), (0, "no")]
)
def test_a_constant_decision_gives_nan_and_a_note(xp, value, word):
    table = gx.evidence(xp.context(np.eye(3), np.full(3, value)))
    assert np.isnan(numbers(xp, table)[:, 4:6]).all()
    assert f"holds for {word} object" in table.notes[0]


def test_large_tables_are_computed_in_slices():
    generator = np.random.default_rng(0)
    matrix, decision = generator.integers(0, 9, (200_000, 6)), generator.integers(0, 3, 200_000)
    classes = gx.partition(gx.Context(matrix, decision))
    table = gx.evidence(classes)
    for name in NUMBERS:
        np.testing.assert_array_equal(table[name], table[:][name])
    by_value = gx.attribute_evidence(classes, 2)
    assert by_value["hits"].tolist() == [n for c in matrix[decision == 2].T for n in np.bincount(c)]


def test_posterior():
    assert gx.posterior(0.1, 9) == pytest.approx(0.5)
    assert [gx.posterior(*pair) for pair in [(0.01, math.inf), (0.3, 0), (0, 5), (1, 5)]] == [
        1,
        0,
        0,
        1,
    ]
    assert all(math.isnan(gx.posterior(*pair)) for pair in [(0, math.inf), (1, 0), (0.5, math.nan)])
    assert gx.posterior([0.5, 0.2], [3, 4]).tolist() == [0.75, 0.5]
    for prior, value in (1.5, 1), (math.nan, 1), (0.5, -1), ("x", 1), ([0.1, 0.2], [1, 2, 3]):
        with pytest.raises(gx.InputError, match=r"prior|ratio"):
            gx.posterior(prior, value)


def test_outcomes_are_found_by_value_or_as_text():
    data = {"a": [0, 1, 1], "grade": [3, 5, 5], "pass": [0, 1, 0]}
    assert gx.evidence(gx.Context(data, "grade"), "5", attributes="a")["hits"].tolist() == [0, 2]
    for outcome in True, 1, "1", "TRUE":
        assert gx.evidence(gx.Context(data, "pass"), outcome, attributes="a")["hits"].tolist() == [
            0,
            1,
        ]
    for outcome in ("grade", 3), "grade=3":
        table = gx.evidence(gx.Context(data, ["grade", "pass"]), outcome)
        assert table["outcome"].tolist() == [("grade", 3)] * 2
        assert table.to_arrow()["outcome"].to_pylist() == ["grade = 3"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "z"}, "unknown outcome 'z'; choose from: x, y"),
        ({"attributes": ["b"]}, "unknown attribute 'b'; choose from: a"),
        ({"prior": 1.2}, "from 0 to 1"),
        ({"match": "near"}, "unknown match"),
        ({"confidence": 95}, "between 0 and 1"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(gx.InputError, match=message):
        gx.evidence(gx.Context({"a": [0, 1]}, ["x", "y"]), **options)


@pytest.mark.parametrize(
    ("decision", "outcome"),
    [
        (np.array([-1, 1]), "+1"),
        (np.array([0.5, 1.5]), "1.50"),
        (np.array([0.0, 1.0]), "1.0"),
        (np.array([0.3, 0.1], np.float32), 0.1),
        (np.array([0, 2**63], np.uint64), 2**63),
        (["alive", "d\u00e9c\u00e8s"], "de\u0301ce\u0300s"),
    ],
)
def test_an_outcome_is_found_however_it_is_spelled(decision, outcome):
    assert gx.evidence(gx.Context(np.eye(2), decision), outcome).to_arrow()["hits"].to_pylist() == [
        0,
        1,
    ]


def test_no_decision_and_no_attributes():
    with pytest.raises(gx.InputError, match="no decision"):
        gx.evidence(gx.Context(np.eye(2)))
    context = gx.Context({"d": [0, 1]}, "d")
    assert gx.evidence(context)["condition"].tolist() == ["(every object)"]
    assert gx.attribute_evidence(context).to_arrow().num_rows == 0
