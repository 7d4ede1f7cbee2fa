import datetime
import decimal
import pickle

import numpy as np
import pytest

import gpuctx as gx
from gpuctx.results import table as table_module

HOSTILE = ["<script>", "[red]", "$x_$", "\x1b[2J"]


@pytest.fixture
def table(xp):
    data = {"a": np.array([3, 1, 1, 2, 2, 2]), "b": list("zyyxxx")}
    return gx.evidence(xp.context(data, np.array([1, 1, 0, 0, 0, 1])))


def test_rows_by_mask_slice_and_number(xp, table):
    def first_rows(chosen):
        return xp.host(chosen["first_row"]).tolist()

    assert first_rows(table[table["support"] > 1]) == [1, 3]
    assert first_rows(table[table["condition"] == "a = 1 & b = y"]) == [1]
    assert first_rows(table[[-1, 0]][1:]) == first_rows(table.head(1)) == [0]
    assert table[[]].to_arrow().schema == table.to_arrow().schema
    with pytest.raises(IndexError):
        table[[3]]
    for key in [True], "nothing", 0.5:
        with pytest.raises(gx.InputError):
            table[key]


def test_sorting(xp, table):
    assert xp.host(table.sort("ls")["ls"]).tolist() == [0.5, 1, np.inf]
    assert xp.host(table.sort("hits", descending=True)["first_row"]).tolist() == [0, 1, 3]
    assert xp.host(table.sort(["hits", "condition"])["first_row"]).tolist() == [1, 3, 0]


def test_values_sort_as_what_they_are():
    for kind in decimal.Decimal, datetime.timedelta:
        table = gx.attribute_evidence(gx.Context({"a": list(map(kind, [10, 2, 9]))}, [0, 1, 1]))
        assert table.sort("value", descending=True)["value"].tolist() == list(map(kind, [10, 9, 2]))
    assert table["condition"][0] == "a = 2 days, 0:00:00"


def test_a_table_can_be_pickled(table):
    restored = pickle.loads(pickle.dumps(table[1:]))
    assert restored.sort("ls").to_arrow() == table[1:].sort("ls").to_arrow()


def test_nan_sorts_last(xp):
    table = gx.attribute_evidence(xp.context(np.array([[1, 0], [1, 1]]), np.array([0, 1])))
    for descending in False, True:
        assert table.sort("ln", descending)["attribute"].tolist() == ["a1", "a1", "a0"]


def test_largest_is_the_head_of_a_sort(xp, monkeypatch):
    monkeypatch.setattr(table_module, "SAMPLE_FOR_EACH_ROW", 2)
    generator = np.random.default_rng(0)
    table = gx.evidence(
        xp.context(generator.integers(0, 99, (400, 1)), generator.random(400) < 0.5)
    )
    for name in "information", "support", "ls":
        assert (
            table.largest(name, 7).to_arrow()
            == table.sort(name, descending=True).head(7).to_arrow()
        )


def test_conversions(table):
    assert table.to_pandas()["support"].tolist() == [1, 2, 3]
    assert table.to_arrow().column_names == list(table.columns)
    pytest.importorskip("polars")
    assert table.to_polars()["condition"][0] == "a = 3 & b = z"


def test_text_stays_text():
    context = gx.Context({"[bold]a": HOSTILE * 2}, [0, 1, 0, 1] * 2)
    table = gx.evidence(context)
    for printed in repr(table), repr(gx.analyze(context)):
        assert all(text in printed for text in [*HOSTILE[:3], "[bold]a", r"\x1b[2J"])
        assert "\x1b" not in printed
    assert "&lt;script&gt;" in table._repr_html_()
    assert "<script>" not in table._repr_html_()


def test_a_long_table_prints_its_head():
    printed = repr(gx.evidence(gx.Context(np.arange(5000)[:, None], np.arange(5000) % 2)))
    assert printed.splitlines()[-1] == "(first 20 of 5,000 rows)"
