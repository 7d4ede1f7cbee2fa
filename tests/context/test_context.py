import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuctx as gx
from gpuctx.encoding import dictionaries

COLUMNS = {
    "text": ["b", None, "a", "b", "a"],
    "whole": [2**53, None, 2**53 + 1, 2**53, 2**53 + 1],
    "real": [0.5, None, 0.0, 0.5, -0.0],
    "truth": [True, None, False, True, False],
    "day": [datetime.date(2020, 1, d) if d else None for d in (3, 0, 1, 3, 1)],
    "price": [decimal.Decimal(p) if p else None for p in ("2.5", "", "1.5", "2.5", "1.5")],
}
DECISION = ["y", "n", "n", "y", "y"]


def frames():
    table = pa.table({**COLUMNS, "d": DECISION})
    yield pytest.param(lambda: {**COLUMNS, "d": DECISION}, id="lists")
    yield pytest.param(lambda: table, id="arrow")
    yield pytest.param(lambda: pa.concat_tables([table[:2], table[2:2], table[2:]]), id="chunks")
    yield pytest.param(lambda: table.to_pandas(types_mapper=pd.ArrowDtype), id="pandas-arrow")
    as_objects = pd.DataFrame({**COLUMNS, "d": DECISION}, index=list("vwxyz"), dtype=object)
    yield pytest.param(lambda: as_objects, id="pandas-objects")
    nullable = {"text": "string", "whole": "Int64", "real": "Float64", "truth": "boolean"}
    yield pytest.param(lambda: as_objects.astype(nullable), id="pandas-nullable")
    yield pytest.param(lambda: pytest.importorskip("polars").from_arrow(table), id="polars")
    yield pytest.param(lambda: pytest.importorskip("duckdb").from_arrow(table), id="duckdb")


@pytest.mark.parametrize("make", list(frames()))
@pytest.mark.parametrize("length", [2, 100])
def test_every_kind_of_frame(make, block_rows, length):
    block_rows(length)
    context = gx.Context(make(), "d")
    assert (context.shape, context.attributes, context.outcomes) == (
        (5, 6),
        tuple(COLUMNS),
        ("n", "y"),
    )
    for name in COLUMNS:
        assert context.labels(name).tolist() == [0, 1, 2, 0, 2]
    table = gx.evidence(context, "y", attributes=["text", "real", "truth", "day"])
    assert table["condition"][:2].tolist() == [
        "text = b & real = 0.5 & truth = true & day = 2020-01-03",
        "text = ? & real = ? & truth = ? & day = ?",
    ]
    found = gx.covariance(context.select(["real", "truth", "day", "price"]))
    np.testing.assert_allclose(np.diag(found.matrix), [1 / 16, 1 / 4, 86400**2, 1 / 4])


@pytest.mark.parametrize("length", [1, 100])
def test_a_categorical_keeps_its_order(block_rows, length):
    block_rows(length)
    order = ["low", "unused", "mid", "high"]
    values = pd.Categorical(["high", None, "low", "mid"], order)
    context = gx.Context(pd.DataFrame({"a": values, "d": values.fillna("low")}), "d")
    assert context.outcomes == ("low", "mid", "high")
    assert gx.attribute_evidence(context, "low")["value"].tolist() == ["low", "mid", "high", None]
    assert gx.covariance(context).columns == ("a=low", "a=mid", "a=high", "a=?")


def test_intervals_from_pandas_are_levels():
    assert gx.Context(np.eye(3), pd.cut([20, 1, 20], [0, 5, 30])).outcomes == ("(0, 5]", "(5, 30]")


def test_polars_enums_keep_their_order_and_categoricals_sort():
    pl = pytest.importorskip("polars")
    for kind, expected in (pl.Enum(["z", "m"]), ("z", "m")), (pl.Categorical, ("m", "z")):
        series = pl.Series("d", ["z", "m"], kind)
        assert gx.Context(series.to_frame(), "d").outcomes == expected
        assert gx.Context(np.eye(2), series).outcomes == expected


@pytest.mark.parametrize("kind", [pa.string_view(), pa.binary_view()])
def test_dictionaries_of_views_are_read_as_other_text_is(kind):
    def column(entries):
        return pa.DictionaryArray.from_arrays([1, 0, None, 1], pa.array(entries, kind))

    table = pa.table({"x": column(["z", "m", "unused"]), "d": column(["no", "yes", "unused"])})
    assert gx.Context(table, "x").outcomes == ("z", "m")
    assert gx.evidence(gx.Context(table, "d"), "yes")["hits"].tolist() == [2, 0]


def test_chunks_with_different_dictionaries():
    chunks = [pa.array(part).dictionary_encode() for part in (["a", "b"], ["b", None, "c", "a"])]
    assert gx.Context({"x": pa.chunked_array(chunks)}).labels().tolist() == [0, 1, 1, 2, 3, 0]


def test_a_relation_with_a_column_called_items():
    relation = pytest.importorskip("duckdb").sql("select range as items from range(4)")
    assert gx.Context(relation).shape == (4, 1)


def test_text_cells():
    cells = ["NA", "None", "", "?", None, np.nan, "NA ", "\u00e9", "e\u0301", "na"]
    with pytest.warns(UserWarning, match="differ only in case"):
        assert gx.Context({"x": cells}).labels().tolist() == [0, 1, 2, 2, 2, 2, 0, 3, 3, 4]


@pytest.mark.parametrize(
    "data",
    [
        [[1, "x"], [2, "y"], [1, "x"]],
        np.array([["1", "x"], ["2", "y"], ["1", "x"]]),
        np.array([["1"], ["2"], ["1"]], np.dtypes.StringDType()),
        np.array([[1], [256], [1]], ">i4"),
        np.array([[0.5], [1], [0.5]], np.float16),
        np.array([[1], [2], [1]], "datetime64[D]"),
        np.array([[1], [2], [1]], "datetime64[M]"),
        np.array([[1], [2], [1]], "timedelta64[D]"),
        {"t": pd.DatetimeIndex(["2020", "2021", "2020"], tz="Asia/Tokyo")},
        {"t": [pd.Timestamp(1), pd.Timestamp(2), pd.Timestamp(1)]},
        {"n": pa.array(map(decimal.Decimal, "121"), pa.decimal32(3, 1))},
        np.ma.masked_array([[1], [1], [2]], [[True], [False], [True]]),
        np.array([(1, 0.5), (2, 0.5), (1, 0.5)], [("a", int), ("b", float)]),
        pd.DataFrame([[1, 5], [1, 6], [1, 5]], columns=["same", "same"]),
    ],
)
def test_unusual_arrays(xp, data):
    assert gx.Context(data, backend=xp.backend).labels().tolist() == [0, 1, 0]


def test_names_and_decisions():
    matrix = np.array([[0, 1, 5], [1, 1, 6]])
    assert gx.Context(matrix).attributes == ("a0", "a1", "a2")
    context = gx.Context(matrix, "Z", names=["x", "y", "z"], ignore="x")
    assert (context.attributes, context.decisions, context.outcomes) == (("y",), ("z",), (5, 6))
    assert gx.Context(matrix, "a0").outcomes == (True,)
    assert gx.Context(matrix, "a0", nominal="a0").outcomes == (0, 1)
    assert gx.Context(matrix, ["a0", "a1"]).outcomes == (("a0", True), ("a1", True))
    assert gx.Context(matrix, ["no", "yes"]).outcomes == ("no", "yes")
    assert gx.Context(pd.DataFrame(matrix), 2).outcomes == (5, 6)
    assert gx.Context(matrix).outcomes == ()
    assert gx.Context(matrix, names=["a", "a", "a_2"]).attributes == ("a", "a_3", "a_2")
    assert "2 rows, 1 attribute, decision 'z', on cpu" in repr(context)


def test_a_column_that_is_ignored_may_hold_anything():
    assert gx.Context({"a": [1, 2], "junk": [{}, [1]]}, ignore="junk").shape == (2, 1)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.zeros((0, 3)), {}, "no rows"),
        ({}, {}, "no rows"),
        (pd.DataFrame({"a": []}), {}, "no rows"),
        (np.zeros(3), {}, "2 dimensions"),
        ("table.csv", {}, "gpuctx.read"),
        ([[1, 2], [3]], {}, "differ in length"),
        ({"a": [1, 2], "b": [1]}, {}, "'b' has 1 values, but the table has 2 rows"),
        ({"a": 5}, {}, "'a' must be a 1-D array"),
        ({"a": [1, {}]}, {}, "column 'a' must hold bools"),
        ({"a": [[1], [2]]}, {}, "column 'a' must hold bools"),
        (np.zeros((2, 1), complex), {}, "column 'a0' must hold bools"),
        (np.eye(2), {"decision": "d"}, "unknown decision 'd'; choose from: a0, a1"),
        ({"Ab": [1], "aB": [2]}, {"decision": "ab"}, "unknown decision 'ab'"),
        (np.eye(2), {"decision": np.ones(3)}, "'decision' has 3 values"),
        (np.eye(2), {"decision": [0, 1, 1]}, "'decision' has 3 values"),
        (np.eye(2), {"decision": ["y", "n", "y"]}, "'decision' has 3 values"),
        (np.eye(2), {"decision": np.ones((3, 2), bool)}, "decision has 3 rows"),
        (np.eye(2), {"names": ["a"]}, "names has 1 entries for 2 columns"),
        (np.eye(2), {"ignore": ["x"]}, "unknown column to ignore"),
        (np.eye(2), {"weights": [1, -1]}, "is -1 in row 1"),
        (np.eye(2), {"weights": [0.5, 1]}, "is 0.5 in row 0"),
        (np.eye(2), {"weights": [1, None]}, "is missing in row 1"),
        (np.eye(2), {"weights": [1, np.inf]}, "is inf in row 1"),
        (np.eye(2), {"weights": ["a", "b"]}, "holds text"),
        (np.eye(2), {"weights": [1]}, "'weights' has 1 values"),
        (np.eye(2), {"weights": [0, 0]}, "no rows"),
        (np.eye(2), {"weights": [2**62, 2**62]}, "the limit"),
        (np.eye(2), {"backend": "tpu"}, "choose from: auto, cpu, cuda"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(gx.InputError, match=message):
        gx.Context(data, **options)


def test_periods_and_intervals_are_labels_in_their_own_order():
    frame = pd.DataFrame(
        {
            "quarter": pd.PeriodIndex(["2021Q1", None, "2020Q4"], freq="Q"),
            "span": pd.arrays.IntervalArray.from_tuples([(10, 20), (2, 10), (2, 10)]),
        }
    )
    assert gx.Context(frame, "quarter").outcomes == ("2020Q4", "2021Q1")
    assert gx.Context(frame, "span").outcomes == ("(2, 10]", "(10, 20]")


@pytest.mark.parametrize("kind", ["bool", "i1", "u1", "i2", "u8", "i8", "M8[D]", "f4", "f8"])
@given(
    picks=st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=9, max_size=30),
    top=st.sampled_from([3, 127, 255, 2**15 - 1, 2**63 - 1, 2**64 - 1]),
    step=st.sampled_from([1, 85, 300, 5000]),
)
def test_what_lies_under_a_null_does_not_count(monkeypatch, kind, picks, top, step):
    monkeypatch.setattr(dictionaries, "FEWEST_CHUNK_ROWS", 0)
    steps, valid = map(np.array, zip(*picks, strict=True))
    top = top % 2**15 if kind in ("M8[D]", "f4", "f8") else top
    numbers = (np.uint64(top) - (steps * step).astype("u8")).view("i8")
    whole = pa.array(steps > 1 if kind == "bool" else numbers.astype(kind))
    buffers = [pa.array(valid).buffers()[1], whole.buffers()[1]]
    masked = pa.Array.from_buffers(whole.type, len(whole), buffers)
    values = pa.chunked_array([masked[5:], masked[:0], masked[1:7]])
    cells, context = values.to_pylist(), gx.Context({"x": values}, np.ones(len(values), bool))
    distinct = list(dict.fromkeys(cells))
    assert context.labels().tolist() == [distinct.index(cell) for cell in cells]
    shown = pa.array(distinct, whole.type).cast(pa.string()).fill_null("?").to_pylist()
    if kind != "bool" and not set(shown) <= {"0", "1", "?"}:  # flags are written as names
        assert list(gx.evidence(context)["condition"]) == [f"x = {text}" for text in shown]


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
@given(
    words=st.lists(st.none() | st.text("ab\0é客", max_size=12), min_size=1, max_size=8),
    picks=st.lists(st.integers(0, 7), min_size=3, max_size=40),
)
def test_text_is_encoded_as_arrow_encodes_it(monkeypatch, kind, words, picks):
    monkeypatch.setattr("gpuctx.kernels.TUNED_FROM_CELLS", 0)
    monkeypatch.setattr(dictionaries, "FEWEST_CHUNK_ROWS", 0)
    whole = pa.array([words[at % len(words)] for at in picks], kind)
    valid = pa.array([at != 3 and words[at % len(words)] is not None for at in picks]).buffers()[1]
    masked = pa.Array.from_buffers(kind, len(whole), [valid, *whole.buffers()[1:]])
    values = pa.chunked_array([masked[2:], masked[:0], masked[1:3]])
    found = dictionaries.dictionary_encoded(values)
    found.validate(full=True)
    assert found.to_pylist() == values.to_pylist()
    if found.type.value_type == pa.large_string() and found.null_count < len(found):
        for chunk in found.chunks:
            assert sorted(chunk.dictionary.to_pylist()) == sorted(set(chunk.to_pylist()) - {None})
