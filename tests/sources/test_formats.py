"""Sheets, Arrow files, .npy, ARFF, .cxt and baskets; and writing."""

import contextlib
import csv
import datetime as dt
import gzip
import io
import json
import sys
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuctx as gx

ARFF = """% a comment
@RELATION 'the weather'
@attribute 'out look' {sunny, "rain, or hail", '?'} % one more
@attribute heat real [0, 40]
@attribute windy {TRUE,FALSE}
@attribute day date "dd.MM.yyyy"
@attribute note string
@data
sunny, 21.5, TRUE, 01.02.2020, 'it\\'s 5%' % no more
'?',?,FALSE,?,007, {3}

{0 "rain, or hail", 3 03.02.2020, 4 a}
"""
CXT = "B\nponds\n2\n3\n\nfrog\n1\nswims\nx\nhops \nXx.\n..X\n"
BASKETS = 'milk, bread\n\n"salt, fine",milk,milk,\nbread\n'


@pytest.fixture
def saved(tmp_path):
    def save(content, name):
        (path := tmp_path / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return path

    return save


def rows_in(context):
    """Return the condition of each class, with its size."""
    table = gx.evidence(context, context.outcomes[0])
    return list(zip(table["condition"].tolist(), table["support"].tolist(), strict=True))


@pytest.mark.parametrize("text", [ARFF, "\ufeff" + ARFF.replace("\n", "\r\n")])
def test_arff(saved, text):
    context = gx.read(saved(text, "weather.arff"), "windy")
    assert context.outcomes == (True,) and rows_in(context) == [
        ("out look = sunny & heat = 21.5 & day = 2020-02-01 & note = it's 5%", 1),
        ("out look = ? & heat = ? & day = ? & note = 007", 3),
        ("out look = rain, or hail & heat = 0 & day = 2020-02-03 & note = a", 1),
    ]
    table = gx.attribute_evidence(context.select("out look"))
    assert table["value"].tolist() == ["sunny", "rain, or hail", "?"]
    assert table["hits"].tolist() == [1, 1, 0]
    table = gx.attribute_evidence(gx.read(saved(text, "weather.arff"), "windy", missing="sunny"))
    assert table["value"].tolist()[:3] == ["rain, or hail", "?", None]


def test_cxt(saved):
    context = gx.read(saved(CXT, "ponds.cxt"), "hops")
    assert rows_in(context) == [("swims = true & x = true", 1), ("swims = false & x = false", 1)]
    assert gx.evidence(context)["first_object"].tolist() == ["frog", "1"]
    assert "frog" in gx.analyze(context, attributes="x").to_json()


def test_baskets(saved):
    context = gx.read(saved(BASKETS, "shop.csv"), "milk", format="baskets")
    assert (context.shape, context.attributes) == ((3, 2), ("bread", "salt, fine"))
    assert gx.evidence(context, attributes="bread")["hits"].tolist() == [1, 1]
    paths = saved("10 2 \n2\n", "1.dat"), saved(gzip.compress(b"9\t10\n"), "2.dat.gz")
    numbered = gx.read(paths, format="baskets")
    assert numbered.attributes == ("2", "9", "10") and gx.extent(numbered, "10").tolist() == [0, 2]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.arff",
            ARFF.replace("sunny, 21", "foggy, 21"),
            "line 9: 'foggy' is not declared for 'out look'",
        ),
        ("a.arff", ARFF.replace("21.5", "warm"), "line 9: 'warm' is no number"),
        ("a.arff", ARFF.replace("21.5,", ""), "line 9: it has 4 values, for 5 attributes"),
        ("a.arff", ARFF.replace("01.02", "31.02"), "line 9: '31.02.2020' is no date"),
        ("a.arff", ARFF.replace("{3}", "{0.5}"), "line 10: '0.5' is a weight, and must be a whole"),
        ("a.arff", ARFF.replace("{3}", "{?}"), "weights must be whole numbers"),
        ("a.arff", ARFF.replace("4 a}", "5 a}"), "line 12: '5' is no attribute's index"),
        ("a.arff", ARFF.replace("4 a}", "3 a}"), "line 12: the indices of a sparse row must rise"),
        ("a.arff", ARFF[:-5], "line 12: .* brace that is open"),
        ("a.arff", ARFF[:100], "line 4: '@attribute NAME TYPE' belongs here"),
        ("a.arff", ARFF.replace("string", "relational"), "line 7: attribute 'note' is relational"),
        ("a.arff", ARFF.replace("sunny", "süß").encode("cp1252"), "--encoding"),
        ("a.cxt", CXT[:-4], "line 11: .* the file ends after 1 row"),
        ("a.cxt", CXT + "...\n", "line 13: .* the file goes on"),
        (
            "a.cxt",
            CXT.replace("\n3\n", "\n2\n"),
            "line 10: the counts give 2 objects and 2 attributes",
        ),
        ("a.cxt", CXT.replace("\n2\n", "\n999999999999\n"), "the file ends after 0 rows"),
        ("a.cxt", CXT.replace("\n3\n", "\n999999999999\n"), "the limit is 250,000"),
        ("a.cxt", CXT.replace("Xx.", "X1."), "line 11: .* not 'X1.'"),
        ("a.baskets", 'a\n"b,c\n', "line 2: a quote opens"),
        ("a.baskets", "\n", "no rows"),
        (
            "a.npy",
            b"\x93NUMPY\x01\x00\x40\x00"
            b"{'descr':'<f8','fortran_order':False,'shape':(9999999999,9)}    ",
            "holds 0",
        ),
    ],
    ids=lambda value: ascii(value)[:25],
)
def test_damage_is_named(saved, name, text, message):
    with pytest.raises(gx.InputError, match=f"{name}: .*{message}"):
        gx.read(saved(text, name))


FRAME = pd.DataFrame(
    {
        "code": ["007", "7", "NA"],
        "size": [1.5, None, 3],
        "day": [dt.date(2020, 1, 2)] * 3,
        "sold": [True, False, True],
    }
)


@pytest.mark.parametrize("suffix", [".xlsx", ".ods"])
def test_sheets(tmp_path, suffix):
    pytest.importorskip("openpyxl" if suffix == ".xlsx" else "odf")
    with pd.ExcelWriter(path := tmp_path / f"book{suffix}") as book:
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        pd.DataFrame({"Sales": []}).to_excel(book, sheet_name="Data", index=False)
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=2)
        FRAME[:2].to_excel(book, sheet_name="More", startcol=2)
    context = gx.read(path, "sold")
    assert (
        rows_in(context) == rows_in(gx.Context(FRAME, "sold"))
        and "another: More" in context.notes[0]
    )
    assert gx.read(path, sheet="more").shape == gx.read(path, sheet=2).shape == (2, 4)
    with pytest.raises(
        gx.InputError, match=r"unknown sheet 'Less'; choose from: Empty, Data, More$"
    ):
        gx.read(path, sheet="Less")


def binary_files():
    files = {name: io.BytesIO() for name in ("t.parquet", "t.arrow", "t.npy", "t.xlsx")}
    FRAME.to_parquet(files["t.parquet"])
    FRAME.to_feather(files["t.arrow"], compression="uncompressed")
    np.save(files["t.npy"], np.eye(3))
    pytest.importorskip("openpyxl")
    FRAME.to_excel(files["t.xlsx"])
    return {name: file.getvalue() for name, file in files.items()}


WHOLE = {
    **binary_files(),
    **{"t.arff": ARFF.encode(), "t.cxt": CXT.encode(), "t.baskets": BASKETS.encode()},
    "t.csv": ("Title\n\n" + FRAME.to_csv(quoting=csv.QUOTE_NONNUMERIC)).encode(),
}


@pytest.mark.parametrize("name", WHOLE)
@settings(max_examples=120)
@given(data=st.data())
def test_a_damaged_file_loads_or_is_refused(saved, name, data):
    content = WHOLE[name]
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        stop = start + data.draw(st.sampled_from([0, 1, 1, 2, 9, 10**6]))
        patch = data.draw(st.sampled_from([*(bytes([b]) for b in b"\n\r\"',;{}%? 09X\0\xff"), b""]))
        content = content[:start] + patch + content[stop:]
    with warnings.catch_warnings(action="ignore"):
        try:
            context = gx.read(saved(content, name))
        except gx.InputError as error:
            assert name in str(error)
            return
        with contextlib.suppress(gx.InputError):
            assert 0 < len(gx.partition(context)) <= context.shape[0]


words = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=6)


@given(
    st.lists(st.tuples(st.none() | words, st.none() | st.floats(allow_nan=False)), min_size=1),
    st.booleans(),
)
def test_arff_round_trip(saved, rows, sparse):
    def written(cell):
        escapes = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"}
        return "?" if cell is None else f"'{''.join(escapes.get(c, c) for c in str(cell))}'"

    levels = list(dict.fromkeys(word for word, _ in rows if word is not None))
    lines = [("{{0 {}, 1 {}}}" if sparse else "{},{}").format(*map(written, row)) for row in rows]
    head = f"@attribute k {{other,{','.join(map(written, levels))}}}\n@attribute x numeric\n@data\n"
    with warnings.catch_warnings(action="ignore"):
        gx.read(saved(head + "\n".join(lines), "t.arff")).save(copy := saved("", "t.parquet"))
    assert [tuple(row.values()) for row in pa.parquet.read_table(copy).to_pylist()] == rows


@given(
    st.lists(
        st.sets(st.text('ab ,"1', min_size=1).map(str.strip).filter(bool), min_size=1), min_size=1
    )
)
def test_baskets_and_cxt_round_trip(saved, baskets):
    text = io.StringIO()
    csv.writer(text).writerows(baskets)
    context = gx.read(saved(text.getvalue(), "t.csv"), format="baskets", separator=",")
    context.save(copy := saved("", "t.cxt"))
    for found in context, gx.read(copy):
        assert [set(gx.intent(found, row)) for row in range(len(baskets))] == baskets


def test_npy_and_arrow_streams(tmp_path, monkeypatch):
    matrix = np.asfortranarray([[1, 2], [1, 3], [1, 2]])
    np.save(tmp_path / "t.npy", matrix)
    assert rows_in(gx.read([tmp_path / "t.npy"] * 2, "a0")) == [("a1 = 2", 4), ("a1 = 3", 2)]
    np.save(tmp_path / "pickled.npy", matrix.astype(object))
    with pytest.raises(gx.InputError, match="pickled objects"):
        gx.read(tmp_path / "pickled.npy")
    stream = pytest.importorskip("polars").DataFrame(FRAME).write_ipc_stream(None).getvalue()
    for content, options in (stream, {"format": "arrow"}), (FRAME.to_csv().encode(), {}):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert rows_in(gx.read("-", "sold", **options)) == rows_in(gx.Context(FRAME, "sold"))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_saved_context_is_the_same_context(tmp_path, block_rows, suffix):
    block_rows(2)
    frame = FRAME.assign(
        n=[2, 0, 5], sold=[True, False, None], grade=pd.Categorical(list("bab"), list("ba"))
    )
    context = gx.discretize(
        gx.Context(frame.reset_index(names="rownames"), "sold", weights="n"), {"size": [2]}
    )
    context.save(path := tmp_path / f"t{suffix}")
    again = gx.read(path, "sold", weights="n")
    assert rows_in(again) == rows_in(context) and again.objects.tolist() == ["0", "1", "2"]
    assert (again.shape, gx.partition(again).left_out) == ((3, 4), 5)


def test_saving_keeps_labels_and_rows_of_gaps(tmp_path):
    labels = gx.Context({"a": ["1.10", "1.1"], "b": [2, 3]}, [0, 1], nominal=["a", "b"])
    labels.save(tmp_path / "t.parquet")
    assert gx.covariance(gx.read(tmp_path / "t.parquet", "decision")).columns == (
        "a=1.1",
        "a=1.10",
        "b=2",
        "b=3",
    )
    gx.Context({"t": np.array([1, "NaT"], "M8[ns]"), "k": ["u", None]}).save(tmp_path / "t.csv")
    assert [(c.kind, c.missing) for c in gx.analyze(gx.read(tmp_path / "t.csv")).columns] == [
        ("date", 1),
        ("nominal", 1),
    ]


def test_cxt_scales_labels_and_repeats_weighted_rows(tmp_path):
    gx.Context({"a": [1, 0], "k": ["x\ny", None]}, [0, 0], weights=[2, 1]).save(tmp_path / "t.cxt")
    lines = (tmp_path / "t.cxt").read_text().splitlines()
    assert lines[2:] == [
        "3",
        "4",
        "",
        "0",
        "0",
        "1",
        "a",
        "k = x\\ny",
        "k = ?",
        "decision",
        "XX..",
        "XX..",
        "..X.",
    ]


def test_tables_are_saved_by_suffix(tmp_path):
    table = gx.evidence(gx.Context(FRAME, "sold"))
    for name, read in ("t.csv", pd.read_csv), ("t.parquet", pd.read_parquet):
        table.save(tmp_path / name)
        assert read(tmp_path / name)["ls"].tolist() == [np.inf, 0, np.inf]
    table.save(tmp_path / "t.json")
    assert [row["ls"] for row in json.loads((tmp_path / "t.json").read_text())] == ["inf", 0, "inf"]
    with pytest.raises(gx.InputError, match=r"must end in one of \.csv, \.parquet, \.json"):
        table.save(tmp_path / "t.txt")


def test_public_arff_files_have_their_size(public):
    refused = {"scipy-test9": "relational", "scipy-nodata": "no rows"}
    for path in sorted(public("arff").glob("*.arff")):
        if path.stem in refused:
            with pytest.raises(gx.InputError, match=refused[path.stem]):
                gx.read(path)
            continue
        lines = [line.strip().lower() for line in path.read_text("utf-8").splitlines()]
        rows = [line for line in lines[lines.index("@data") + 1 :] if line and line[0] != "%"]
        columns = [line for line in lines if line.startswith("@attribute")]
        assert gx.read(path).shape == (len(rows), len(columns)), path


def test_public_cxt_files_have_their_size_and_crosses(public):
    for path in sorted(public("cxt").glob("*.cxt")):
        lines = path.read_text("utf-8").splitlines()
        rows, columns = int(lines[2]), int(lines[3])
        if not rows:
            with pytest.raises(gx.InputError, match="no rows"):
                gx.read(path)
            continue
        assert (context := gx.read(path)).shape == (rows, columns), path
        crosses = "".join(lines[5 + rows + columns :]).lower().count("x")
        assert rows == 1 or gx.covariance(context).means.sum() * rows == pytest.approx(crosses)


@pytest.mark.parametrize(
    ("name", "shape", "items"),
    [
        ("chess.dat", (3196, 75), 118252),
        ("mushroom.dat", (8124, 119), 186852),
        ("groceries.csv", (9835, 169), 43367),
    ],
)
def test_public_baskets(public, name, shape, items):
    context = gx.read(public(f"fimi/{name}"), format="baskets")
    assert context.shape == shape and gx.covariance(context).means.sum() * shape[
        0
    ] == pytest.approx(items)
    with pytest.raises(gx.InputError, match="--format baskets"):
        gx.read(public(f"fimi/{name}"))


def test_mushrooms_give_the_same_evidence_from_everywhere(public, tmp_path):
    frame = pd.read_csv(path := public("tables/mushrooms.csv"))
    frame.to_parquet(tmp_path / "m.parquet")
    frame.to_feather(tmp_path / "m.feather")
    pl, duckdb, _ = map(pytest.importorskip, ["polars", "duckdb", "openpyxl"])
    frame.to_excel(tmp_path / "m.xlsx", index=False)
    frames = [
        frame,
        frame.astype(object),
        frame.astype("category"),
        frame.convert_dtypes(),
        pa.table(frame),
        pl.read_csv(path),
        pl.read_csv(path).cast(pl.Categorical),
        duckdb.read_csv(str(path), all_varchar=True),
    ]
    arff_names = [*frame.columns[1:], "type"]
    contexts = [
        *(gx.Context(one, "type") for one in frames),
        *(gx.read(one, "type") for one in tmp_path.iterdir()),
        gx.read(public("tables/agaricus-lepiota.data"), "type", header=False, names=frame.columns),
        gx.read(public("arff/mushroom.arff"), "type", names=arff_names),
    ]

    def found(context):
        table = gx.attribute_evidence(context, "p").sort("condition")
        return table.to_pandas()[["condition", "support", "hits", "ls", "ln"]]

    expected = found(gx.read(path, "type"))
    assert [found(context).equals(expected) for context in contexts] == [True] * len(contexts)
