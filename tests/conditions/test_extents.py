import numpy as np
import pytest
from hypothesis import given
from oracle import examples

import gpuctx as gx


def binary_columns(example):
    values = zip(*(row for _, row, _, _ in example.rows()), strict=True)
    return [
        set(found) <= {0, 1, None} and column.dtype != object
        for found, column in zip(values, example.columns.values(), strict=True)
    ]


def has_all(row, pattern, binary):
    return all(
        (own == 1 or wanted != 1) if is_binary else own == wanted
        for own, wanted, is_binary in zip(row, pattern, binary, strict=True)
    )


@given(examples())
def test_extents_by_brute_force(xp, example):
    classes, binary = example.classes(), binary_columns(example)
    expected = np.array(
        [
            np.sum([c[1:] for row, c in classes.items() if has_all(row, pattern, binary)], axis=0)
            for pattern in classes
        ]
    )
    table = gx.evidence(example.context(xp), match="extent")
    assert xp.host(table["hits"]).tolist() == expected[:, 1:].reshape(-1).tolist()
    assert xp.host(table["support"])[:: len(example.outcomes())].tolist() == expected[:, 0].tolist()


@given(examples())
def test_the_extent_of_an_intent(xp, example):
    context, binary = example.context(xp), binary_columns(example)
    number, pattern, _, _ = next(example.rows())
    expected = [n for n, row, _, _ in example.rows() if has_all(row, pattern, binary)]
    shared = gx.intent(context, [number])
    assert xp.host(gx.extent(context, shared)).tolist() == expected
    assert gx.intent(context, expected) == shared


@pytest.mark.parametrize(("width", "density"), [(9, 0.5), (70, 0.03), (130, 0.98)])
def test_wide_and_weighted(xp, width, density):
    generator = np.random.default_rng(0)
    bits, colour = generator.random((300, width)) < density, generator.integers(2, 5, 300)
    decision, weights = generator.random(300) < 0.4, generator.integers(1, 2**20, 300)
    context = xp.context(np.column_stack([colour, bits]), decision, weights=weights)
    table = gx.evidence(context, match="extent")
    firsts = xp.host(table["first_row"])
    inside = (bits[firsts, None] <= bits).all(axis=2) & (colour[firsts, None] == colour)
    assert xp.host(table["support"]).tolist() == (inside @ weights).tolist()
    assert xp.host(table["hits"]).tolist() == (inside @ (weights * decision)).tolist()


ANIMALS = {"flies": [1, 0, 1, 0], "swims": [1, 1, 0, 0], "a=b": ["x", "x", "y=1", None]}


def test_conditions_show_only_what_is_required():
    context = gx.Context(ANIMALS, [1, 0, 1, 0])
    table = gx.evidence(context, attributes=["flies", "swims"], match="extent")
    assert table["condition"].tolist() == [
        "flies = 1 & swims = 1",
        "swims = 1",
        "flies = 1",
        "(every object)",
    ]
    assert table["support"].tolist() == [1, 2, 2, 4]


def test_the_two_derivations():
    assert gx.extent(ANIMALS, "flies").tolist() == [0, 2]
    assert gx.extent(ANIMALS, []).tolist() == [0, 1, 2, 3]
    assert gx.extent(ANIMALS, ["Flies", "a=b=y=1"]).tolist() == [2]
    assert gx.extent(ANIMALS, {"swims": False, "a=b": None}).tolist() == [3]
    assert gx.extent(ANIMALS, "flies = 1 & a=b = x").tolist() == [0]
    days = np.array(["2020-01-02", "2020-01-01"], "M8[ns]")
    for day in days[1], "2020-01-01":
        assert gx.extent({"day": days}, {"day": day}).tolist() == [1]
    assert gx.intent(ANIMALS, [0, 1]) == ("swims", "a=b = x")
    assert gx.intent(ANIMALS, np.array([True, False, True, False])) == ("flies",)
    assert gx.intent(ANIMALS, []) == ("flies", "swims", "a=b = x", "a=b = y=1", "a=b = ?")


def test_bad_input(monkeypatch):
    for call, message in (
        (lambda: gx.extent(ANIMALS, "walks"), "unknown attribute 'walks'"),
        (lambda: gx.extent(ANIMALS, "a=b"), "not binary; give its value, as in 'a=b = x'"),
        (lambda: gx.extent(ANIMALS, "a=b = X"), "no row has a=b = X; its values are: x, y=1"),
        (lambda: gx.intent(ANIMALS, [4]), "there is no row 4"),
        (lambda: gx.intent(ANIMALS, [0.5]), "must be row numbers"),
    ):
        with pytest.raises(gx.InputError, match=message):
            call()
    monkeypatch.setattr("gpuctx.conditions.extents.MOST_WORDS", 100)
    with pytest.raises(gx.InputError, match=r"limit is 1.0e\+02; use fewer attributes"):
        gx.evidence(gx.Context(np.eye(100), np.arange(100) % 2), match="extent")
