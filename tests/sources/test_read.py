import datetime as dt
import gzip
import re

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuctx as gx
from gpuctx.sources.formats import lines

CLEAN = "place,size,sold\nGöta,1.5,yes\nNA,2,no\nGöta,1.5,no\nOslo,,yes\n"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def values(context):
    table = gx.attribute_evidence(context, context.outcomes[-1])
    return list(zip(table["value"], table["support"], table["hits"], strict=True))


EXPECTED = [("Göta", 2, 1), ("NA", 1, 0), ("Oslo", 1, 1), (1.5, 2, 1), (2, 1, 0), (None, 1, 1)]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        (CLEAN.rstrip(), {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", ";").replace(".", ","), {}),
        (CLEAN.replace("1.5", '"1,5"'), {}),
        (CLEAN.replace(",", " , "), {}),
        ("\n,,\n" + CLEAN.replace("no\n", "no\n\n , ,\n  \n"), {}),
        (CLEAN.replace("\n", ",,\n"), {}),
        (CLEAN.replace("Oslo,", "Oslo,NA"), {}),
        ("".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())), {}),
        ("Sales in 2020\n" + CLEAN, {}),
        ("Sales in 2020,,\n,,\n" + CLEAN, {}),
        ("Sales, by place\nMade by:,Ann\n\n" + CLEAN, {}),
        ("sep=;\n" + CLEAN.replace(",", ";"), {}),
        (
            "".join(f'"{n}",' * bool(n) + f"{line}\n" for n, line in enumerate(CLEAN.splitlines())),
            {},
        ),
        (CLEAN.replace("yes\n", "yes,\n").replace("no\n", "no,\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace("1.5,no", "1.5, no ").replace(",,yes", ",,YES"), {}),
        (CLEAN.replace("Göta", "Go\u0308ta", 1), {}),
        (CLEAN.replace("Oslo,", "Oslo,-999.0"), {"missing": -999}),
        (CLEAN.replace("Oslo,", "Oslo,-"), {"missing": ["-"]}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.replace(",", ":"), {"separator": ":"}),
        (CLEAN.partition("\n")[2], {"header": False, "names": ["place", "size", "sold"]}),
    ],
)
def test_a_file_as_people_save_it(saved, content, options):
    context = gx.read(saved(content), "sold", **options)
    assert (context.attributes, values(context)) == (("place", "size"), EXPECTED)


def test_gzip_and_parquet(saved, tmp_path):
    frame = pd.read_csv(saved(CLEAN), keep_default_na=False, na_values=[""])
    frame.set_axis([9, 3, 5, 4]).to_parquet(tmp_path / "table.parquet", row_group_size=1)
    for path in saved(gzip.compress(CLEAN.encode()), "table.csv.gz"), tmp_path / "table.parquet":
        context = gx.read(path, "sold")
        assert (context.outcomes, values(context)) == (("no", "yes"), EXPECTED)


def test_other_columns_show_what_a_comma_means(saved):
    for other, expected in ("0,5", 1.234), ("0.5", 1234):
        assert values(gx.read(saved(f"a;b;d\n1,234;{other};1\n"), "d"))[0][0] == expected


def test_row_names_may_start_again_in_each_file(saved):
    paths = [saved(",x\n0,1\n1,1\n", name) for name in ("1.csv", "2.csv")]
    assert gx.read(paths).attributes == ("x",)


def test_several_files_are_typed_together(saved):
    first, second = saved("a,d\n1,x\n2,y\n", "1.csv"), saved("d,a\ny,1\nx,word\n", "2.csv")
    assert values(gx.read([first, second], "d")) == [("1", 2, 1), ("2", 1, 1), ("word", 1, 0)]
    with pytest.raises(gx.InputError, match="differ in their columns: a, b"):
        gx.read([first, saved("b,d\n1,x\n")])


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["007", "7"], {}, ["007", "7"]),
        (["9007199254740992", "9007199254740993"], {}, [2**53, 2**53 + 1]),
        (["9007199254740992", "9007199254740993", "0.5"], {}, ["0.5", str(2**53), str(2**53 + 1)]),
        (["1" * 25, "1" * 24 + "2"], {}, ["1" * 25, "1" * 24 + "2"]),
        (["1.10", "1.1"], {}, [1.1]),
        (["1.10", "1.1"], {"nominal": "x"}, ["1.1", "1.10"]),
        (["+1", "-2", "N/A", "nan", "?"], {}, [-2, 1, None]),
        ([".28", "1e3", "-inf"], {}, [float("-inf"), 0.28, 1000]),
        (["TRUE", "false", "True "], {}, [False, True]),
        (["Yes", "no ", "YES", "NA"], {}, ["NA", "Yes", "no"]),
        (["x", "", "X "], {}, [False, True]),
        (["x", "x"], {}, ["x"]),
        (["x", "", "o"], {}, ["o", "x", None]),
        (["?", "NA", "", "b"], {"missing": ["", "NA"]}, ["?", "b", None]),
        (["0x1F", "3"], {}, ["0x1F", "3"]),
        (["1 234", "−5", "12'000.5"], {}, [-5, 1234, 12000.5]),
        (["2020-10-01", "2020/9/30", "NA"], {}, [dt.date(2020, 9, 30), dt.date(2020, 10, 1), None]),
        (["13.01.2020", "1.2.2020"], {}, [dt.date(2020, 1, 13), dt.date(2020, 2, 1)]),
        (
            ["1/13/2020 12:05 AM", "2/1/2020"],
            {},
            [dt.datetime(2020, 1, 13, 0, 5), dt.datetime(2020, 2, 1)],
        ),
        (['"March 3, 2021"', "Feb 1 2020"], {}, [dt.date(2020, 2, 1), dt.date(2021, 3, 3)]),
        (
            ["2020-01-01T01:00:00+01:00", "2020-01-01 00:00Z"],
            {},
            [dt.datetime(2020, 1, 1, tzinfo=dt.UTC)],
        ),
        (["9:30", "1:05 pm"], {}, [dt.time(9, 30), dt.time(13, 5)]),
        (["01/02/2020", "03/04/2020"], {}, ["01/02/2020", "03/04/2020"]),
        (["2020-02-30", "2020-02-01"], {}, ["2020-02-01", "2020-02-30"]),
        (["NA", "null"], {}, ["NA", "null"]),
        (['"1,234"', '"1,234.5"'], {}, [1234, 1234.5]),
        (['"1,234"', "5"], {"decimal": ","}, [1.234, 5]),
        (['"Sir,\nthanks, bye"', '"b" '], {}, ["Sir,\nthanks, bye", "b"]),
        (['"two\nlines"', '"a ""b"""'], {}, ['a "b"', "two\nlines"]),
    ],
)
def test_types(saved, cells, options, expected):
    path = saved("x,d\n" + "".join(f"{cell},1\n" for cell in cells))
    assert [value for value, _, _ in values(gx.read(path, "d", **options))] == expected
    text = pd.read_csv(path, dtype=str, keep_default_na=False)
    pl = pytest.importorskip("polars")
    for frame in text, text.astype(object), pl.DataFrame(text), pa.table(text):
        assert [value for value, _, _ in values(gx.Context(frame, "d", **options))] == expected


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("a,d\n1,x\n2,\n", "In column 'd', x is read as true and an empty cell as false"),
        ("a,d\n01/02/2020,1\n", "dates such as '01/02/2020' could be read in more than one way"),
        ("a,d\n31/12/20,1\n", "dates such as '31/12/20'"),
        ("a,d\nkg,1\n1,1\n2,0\n3,1\n", "'a' is read as text, because 'kg' is not a number"),
        ("a,d\n$5,1\n$6,1\n7,0\n", "because '7' is not a number with $"),
        ("a,d\n" + "1,1\n2,0\n" * 900 + "#DIV/0!,1\n", "because '#DIV/0!' is not a number"),
        ("a;d\n1.234;1\n980;0\n", "The point in '1.234' is read as decimal"),
        ("a,d\nb,1\nTotal,1\n", "The last row has 'Total'"),
        ("Sales\na,d\nb,1\n", "Skipped 1 row above the header, from 'Sales'"),
    ],
    ids=lambda value: value[:20],
)
def test_what_was_guessed_or_may_be_wrong_is_noted(saved, content, note):
    assert note in " ".join(gx.analyze(gx.read(saved(content), "d")).notes)


def test_labels_that_differ_in_case_warn_once(saved):
    path = saved("k,d\na,1\nA,0\nb,1\n")
    for make in lambda: gx.read(path, "d"), lambda: gx.Context(pd.read_csv(path), "d"):
        with pytest.warns(UserWarning, match="'k' has labels .* kept apart: 'A', 'a'$") as caught:
            assert gx.analyze(make()).classes == 3
        assert len(caught) == 1


@pytest.mark.parametrize("heading", ["", "rownames", "Unnamed: 0"])
def test_row_names_are_shown_in_results(saved, heading):
    path = saved(f"{heading},a,d\nfrog,1,1\ntoad,1,0\nnewt,0,0\n")
    for context in gx.read(path, "d"), gx.Context(pd.read_csv(path), "d"):
        assert context.attributes == ("a",) and context.objects.tolist() == ["frog", "toad", "newt"]
        assert gx.evidence(context)["first_object"].tolist() == ["frog", "newt"]
        assert gx.intent(context, ["frog", "toad"]) == ("a",)


@pytest.mark.parametrize(
    ("content", "attributes", "rows"),
    [
        ("name,grade,\nann,a,\nbob,b,\n\ncy,c,late\ndi,d,\n", "name grade a2", 4),
        ("answer,\nyes,\nno,\nyes,check\nno,\nyes,\nno,\n", "answer a1", 6),
        ("name,\nann,1\nbob,2\n", "name a1", 2),
        ("GDP,,\n\n,2019,2020\nUK,1,2\nFR,3,4\n", "2019 2020", 2),
        ("Sales by region, 2024\nregion,q1,q2\nnorth,up,down\n", "region q1 q2", 1),
        ("Exported:,2024-01-01,,,\na,b,c,d,e\n1,2,3,4,5\n", "a b c d e", 1),
        ("a,b\nx,\n,\n\n,x\n", "a b", 3),
    ],
)
def test_no_row_of_data_is_taken_for_a_title_or_a_blank(saved, content, attributes, rows):
    context = gx.read(saved(content))
    assert (" ".join(context.attributes), context.shape[0]) == (attributes, rows)


@pytest.mark.parametrize(
    "name",
    [
        "agaricus-lepiota.data",
        "zoo.data",
        "tic-tac-toe.data",
        "house-votes-84.data",
        "lung-cancer.data",
        "breast-cancer-wisconsin.data",
        "breast-cancer.csv",
        "abalone.csv",
        "iris.data",
        "wine.data",
        "car.data",
    ],
)
def test_real_files_with_no_header_are_known(public, name):
    with pytest.raises(gx.InputError, match="--no-header"):
        gx.read(public(f"tables/{name}"))


def test_dataframes_follow_the_same_rules():
    def levels(column, **options):
        return [
            value for value, _, _ in values(gx.Context({"x": column}, [1] * len(column), **options))
        ]

    assert levels([30, "?", 41.5, pd.NA]) == [30, 41.5, None]
    assert levels([dt.date(2020, 1, 1), 5]) == ["2020-01-01", "5"]
    moments = [dt.datetime(2020, 1, 1), dt.datetime(2020, 1, 1, 5)]
    assert levels([moments[0].date(), moments[1]]) == moments
    assert levels(pd.Categorical(["true", "false"], ["unknown", "true", "false"])) == [False, True]
    assert levels(pd.Categorical([1, -999]), missing=-999) == [1, None]
    assert levels([dt.date(1900, 1, 1)], missing="1900-01-01") == [None]
    assert gx.Context(
        pa.Table.from_pandas(pd.DataFrame({"a": [1, 2, 3]}, [5, 1, 2]))
    ).attributes == ("a",)


@pytest.mark.parametrize("odd", ["", "\n", "b,2\rc,3\n\n", " ,\n"])
@pytest.mark.parametrize("end", ["\n", "\r\n", ""])
def test_blocks_with_and_without_quotes_are_read_alike(saved, monkeypatch, odd, end):
    monkeypatch.setattr("gpuctx.sources.formats.lines.BLOCK_BYTES", 700)
    text = "k,d\n" + "a,1\nb,2\r\na,2\n" * 150 + odd + "a,1\n" * 99 + "z,1" + end
    plain, quoted = (gx.read(saved(t), "d") for t in (text, text.replace("z", '"z"')))
    assert plain.labels().tolist() == quoted.labels().tolist() and values(plain) == values(quoted)


def test_headings(saved):
    assert gx.read(saved("a,a,,A\n1,2,3,4\n")).attributes == ("a", "a_2", "a2", "A")
    assert gx.read(saved("land,2019,2020,2021\nx,1,2,3\n")).attributes == (
        "land",
        "2019",
        "2020",
        "2021",
    )
    assert (
        gx.read(saved("0,1\n5,6\n")).shape
        == gx.read(saved("7,5\n5,6\n"), header=True).shape
        == (1, 2)
    )


def test_the_analysis_shows_how_columns_were_read(saved):
    analysis = gx.analyze(gx.read(saved("a;b;c;d\n0,5;x;2020-01-01;u\n;;2020-01-02;v\n"), "d"))
    assert [(c.name, c.kind, c.values, c.missing) for c in analysis.columns] == [
        ("a", "numeric", 1, 1), ("b", "binary", 2, 0), ("c", "date", 2, 0), ("d", "nominal", 2, 0),
    ]  # fmt: skip
    assert "- Numeric (numbers with a decimal comma): a (1 missing)." in str(analysis)


@pytest.mark.parametrize(("last", "expected"), [("0.5", [0.5, 1]), ("word", ["1", "word"])])
def test_the_type_fits_the_whole_column(saved, monkeypatch, last, expected):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 1024)
    context = gx.read(saved("x,d\n" + "1,1\n" * 2000 + f"{last},1\n"), "d")
    assert [value for value, _, _ in values(context)] == expected


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows"),
        ("a,b\n", {}, "no rows"),
        ("a,b\n1,2\n1,2,3\n", {}, "line 3: .* has 3 cells, but the table has 2"),
        ('Title\n\na,b\n"two\nlines",2\n\n3\n', {}, "line 7: '3' has 1 cell"),
        ("a,b\nx,1,2\nx,3,4\n", {}, "line 2: each row has one cell more"),
        (
            "p,x,1.5\ne,x,2\np,b,3\n",
            {},
            "looks like data, not column names: p, x, 1.5; pass --no-h",
        ),
        ("ann,25,yes\nbob,30,no\ncy,22,yes\n", {}, "looks like data"),
        ("5.1,3.5,1.4,2e-1\n4.9,3,1.4,0.2\n", {}, "looks like data"),
        ("name,grade\nann,a\nbob,b\n\ncy,c,late\n", {}, "line 5: .* has 3 cells"),
        ('a, b\n1, "x, y"\n', {}, "line 2: a space stands before a quote"),
        ('a,b\n1,"x"\n2,"hello wor', {}, "line 3: a quote opens"),
        ("1 2 3\n2 5\n", {}, "--format baskets"),
        ("a,b\n" + "x" * 2**22 + "x,1\n", {}, "limit of 4 MiB"),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, "line 2: a quote opens"),
        ('a,b\n1,ok\n2,"big\n3,x\n4,"z"\n5,k\n', {}, "line 3: a quote opens"),
        (b"a,d\n" + b"1,y\n" * 9000 + b"\xe9,n,3\n", {}, "--encoding"),
        ("a;b\n1.234;1,5\n12;2,5\n", {}, "the point in '1.234' may be decimal"),
        (CLEAN.encode("cp1252"), {}, "--encoding"),
        (("a\n" * 9000 + "ö\n").encode("cp1252"), {}, "--encoding"),
        (CLEAN.encode("utf-16-le"), {}, "--encoding"),
        ('a\n"1,234"\n', {}, "'1,234' may be decimal .* --decimal"),
        ("p,x\nq,y\n", {"decision": "d"}, "choose from: p, x; .* --no-header"),
        ("a,w\n1,0.5\n", {"weights": "w"}, "whole numbers"),
        ("a,w\n1,2\n", {"weights": ["a", "w"]}, "'weights' has 2 values"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_files_are_named(saved, content, options, message):
    with pytest.raises(gx.InputError, match=rf"table\.csv: .*{message}"):
        gx.read(saved(content), **options)


def test_unreadable_files(saved, tmp_path):
    pq.write_table(pa.table({"a": range(100)}), whole := tmp_path / "whole.parquet")
    cut = saved(whole.read_bytes()[:-20], "cut.parquet")
    damaged = saved(gzip.compress(CLEAN.encode())[:-15], "cut.csv.gz")
    for path in (
        tmp_path / "absent.csv",
        tmp_path / "*.arff",
        cut,
        damaged,
        saved("PK", "book.xlsx"),
    ):
        with pytest.raises(gx.InputError, match=re.escape(path.name)):
            gx.read(path)


@pytest.mark.parametrize("options", [{"encoding": "rot13"}, {"separator": "::"}, {"decimal": ";"}])
def test_bad_options(saved, options):
    with pytest.raises(gx.InputError, match=next(iter(options))):
        gx.read(saved(CLEAN), **options)


@pytest.mark.parametrize(
    ("name", "header", "shape"),
    [
        ("agaricus-lepiota.data", False, (8124, 23)),
        ("abalone.csv", False, (4177, 9)),
        ("dermatology.data", True, (366, 35)),
        ("iris.csv", True, (150, 5)),
        ("nursery.data", True, (12960, 9)),
        ("titanic-passengers.csv", True, (891, 12)),
        ("USArrests.csv", True, (50, 4)),
        ("winequality-red.csv", True, (1599, 12)),
    ],
)
def test_real_files(public, name, header, shape):
    assert gx.read(public(f"tables/{name}"), header=header).shape == shape
