import gzip

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuctx as gx
from gpuctx.readers import csv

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


@pytest.mark.parametrize(("last", "expected"), [("0.5", [0.5, 1]), ("word", ["1", "word"])])
def test_the_type_fits_the_whole_column(saved, monkeypatch, last, expected):
    monkeypatch.setattr(csv, "BLOCK_BYTES", 1024)
    context = gx.read(saved("x,d\n" + "1,1\n" * 2000 + f"{last},1\n"), "d")
    assert [value for value, _, _ in values(context)] == expected


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows"),
        ("a,b\n", {}, "no rows"),
        ("a,b\n1,2\n1,2,3\n", {}, "row 3 .* has 3 cells, but the first has 2"),
        ("Sales in 2020\n" + CLEAN, {}, "title above the header"),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, "a quote opens in line 2"),
        ('a,b\n1,ok\n2,"big\n3,x\n4,"z"\n5,k\n', {}, "a quote opens in line 3"),
        (b"a,d\n" + b"1,y\n" * 9000 + b"\xe9,n,3\n", {}, "--encoding"),
        ("a;b\n1.234;1,5\n12;2,5\n", {}, "the point in '1.234' may be decimal"),
        (CLEAN.encode("cp1252"), {}, "--encoding"),
        (("a\n" * 9000 + "ö\n").encode("cp1252"), {}, "--encoding"),
        (CLEAN.encode("utf-16-le"), {}, "--encoding"),
        ('a\n"1,234"\n', {}, "'1,234' may be decimal .* --decimal"),
        ("1,x\n2,y\n", {"decision": "d"}, "choose from: 1, x; .* --no-header"),
        ("a,w\n1,0.5\n", {"weights": "w"}, "whole numbers"),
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
    for path in tmp_path / "absent.csv", tmp_path, cut, damaged, saved("PK", "book.xlsx"):
        with pytest.raises(gx.InputError, match=path.name):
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
def test_real_files(shared, name, header, shape):
    assert gx.read(shared(f"tables/{name}"), header=header).shape == shape
