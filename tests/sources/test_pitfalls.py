"""Files as people really save them give the clean file's result, or say why they cannot.

Each is tried by `read` and by `scan`, and then again in many small blocks with the tuned kernels.
"""

import gzip
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuctx as gx

HEADER = "town,rooms,rent,let"
TOWNS = "Ayr", "Bath", "Cork", "Derry"
ROWS = [
    f"{TOWNS[n // 75]},{1 + n % 6},{300.25 + n % 11},{'no' if n % 5 else 'yes'}" for n in range(300)
]
SUMS = f"{sum(1 + n % 6 for n in range(300))},{sum(300.25 + n % 11 for n in range(300))}"


@pytest.fixture(params=["read", "scan", "read in blocks", "scan in blocks"])
def opened(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "blocks" in request.param:
        request.getfixturevalue("small_batches")
        monkeypatch.setattr("gpuctx.kernels.TUNED_FROM_CELLS", 0)
    return getattr(gx, request.param[:4])


def saved(lines, name="t.csv", encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes("".join(f"{line}\n" for line in lines).encode(encoding))
    return name


def with_towns(cells, rows=ROWS):
    """Return the table, with other first cells on some lines."""
    return [
        cells[line] + row[row.index(",") :] if line in cells else row
        for line, row in enumerate([HEADER, *rows], 1)
    ]


def counts(context):
    table = gx.attribute_evidence(context, context.outcomes[-1])
    return [(row["condition"], row["support"], row["hits"]) for row in table.records()]


def clean(lines=(HEADER, *ROWS), **options):
    return counts(gx.read(saved(lines, "clean.csv"), "let", quoting="standard", **options))


def frame():
    return pd.read_csv(saved([HEADER, *ROWS], "clean.csv"))


@pytest.mark.parametrize("line", [4, 250])
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (['"', "Ayr", "Ayr", '"'], "each of which could be a row"),
        (['"Ayr', "Ayr", 'Ayr 5"'], "each of which could be a row"),
        (['"', "Ayr", '"', '"by the\nsea"'], "each of which could be a row"),
        (['"Ayr'], "a quote opens and is not closed"),
        (['"Ayr', '"Bath"'], "a quote opens and is not closed"),
        ([r'"the \"old\" town"'], "--quoting backslash"),
        ([' "Ayr"'], "a space stands before a quote"),
        (['\t"Ayr"'], "a space stands before a quote"),
        (["Ayr,1"], "has 5 cells"),
    ],
)
def test_doubtful_quotes_are_refused_at_their_line(opened, line, cells, message):
    path = saved(with_towns(dict(enumerate(cells, line))))
    with pytest.raises(gx.InputError, match=f"t.csv: line {line}: .*{message}"):
        gx.partition(opened(path, "let", attributes="rooms"))


def test_a_quote_left_open_in_the_header_or_before_megabytes(opened):
    with pytest.raises(gx.InputError, match="line 1: a quote opens"):
        opened(saved(with_towns({1: '"town'})), "let")
    if gx.sources.formats.lines.BLOCK_BYTES > 2**20:
        path = saved(with_towns({290: '"Ayr'}, ROWS * 1200))
        with pytest.raises(gx.InputError, match="line 290: a quote opens"):
            gx.partition(opened(path, "let"))


@pytest.mark.parametrize(
    ("written", "quoting", "meant"),
    [
        (r'"the \"old\", town"', "backslash", '"the ""old"", town"'),
        ('"Ayr', "none", '"""Ayr"'),
        ('5" pipe', None, '"5"" pipe"'),
        ('"C:\\towns\\"', None, "C:\\towns\\"),
        ('"Ayr,\nby the sea\n\nand, ""old"""', None, None),
        ('"a,b,c,d\nAyr"', "standard", None),
        ('"Flat 1, 2, High St, Ayr\nUK"', None, None),
    ],
)
def test_quoting(opened, written, quoting, meant):
    lines = range(3, 300, 7)
    path = saved(with_towns(dict.fromkeys(lines, written)))
    found = counts(opened(path, "let", quoting=quoting))
    assert found == clean(with_towns(dict.fromkeys(lines, meant or written)))
    assert sum(support for text, support, _ in found if text.startswith("town")) == 300


@pytest.mark.parametrize(
    "extra",
    [
        [",count,GBP,"],
        ["Where?,How many?,How much?,Was it let?"],
        ["Q1,Q2,Q3,Q4", '"{a}","{b}","{c}","{d}"'],
    ],
)
def test_more_rows_under_the_header(opened, extra):
    path, skip = saved([HEADER, *extra, *ROWS]), [2, 3][: len(extra)]
    with pytest.raises(gx.InputError, match=f"line 2: .* --skip {','.join(map(str, skip))} "):
        opened(path, "let")
    assert counts(opened(path, "let", skip=skip)) == clean()
    assert opened(path, "let", header=True).shape[0] == 300 + len(extra)


def test_a_first_row_with_one_odd_cell_is_data(opened):
    assert opened(saved([HEADER, "Ayr,few,300,no", *ROWS]), "let").shape == (301, 3)


def test_skipping_counts_lines_from_either_end(opened):
    path = saved(['a "title', HEADER, *ROWS[:200], "x,y", *ROWS[200:], "1,2,3", "", ""])
    assert counts(opened(path, "let", skip=[1, 203, -1])) == clean()
    with pytest.raises(gx.InputError, match="line 304: '1,2,3' has 3 cells"):
        counts(opened(path, "let", skip=[1, 203]))
    for skip in 0, ["2"], [1.5]:
        with pytest.raises(gx.InputError, match="skip takes line numbers"):
            opened(path, skip=skip)


@pytest.mark.parametrize(
    ("lines", "note"),
    [
        (
            [HEADER, *ROWS[:3], HEADER, *ROWS[3:260], f"\ufeff{HEADER}", *ROWS[260:]],
            "repeat the header",
        ),
        (["# lettings", "# towns, rooms, rents, and more", HEADER, *ROWS], "Skipped 2 rows above"),
        (["#run 7,,,", *["# more"] * 300, HEADER, *ROWS], "Skipped 301 rows above"),
        ([HEADER, *ROWS, "", "Figures are for spring"], "below the table, from 'Figures are"),
        ([HEADER, *ROWS, "Source: our books, 2024", "* Before tax.,,,"], "Skipped 2 rows below"),
        (["Lets,,,", HEADER, *ROWS[:9], "Lets,,,", HEADER, *ROWS[9:]], "repeat the header"),
        (
            ["#by: me, you, her, him", HEADER, *ROWS[:250], "#by: me, you, her, him", *ROWS[250:]],
            "1 row above",
        ),
        (["# run,7,of,9", HEADER, *ROWS], "Skipped 1 row above"),
        ([HEADER, *ROWS, "(300 rows)"], "Skipped 1 row below"),
        ([HEADER, *ROWS, f"Total,{SUMS},"], "--keep-totals"),
        ([HEADER, *ROWS, ",,,", f",{SUMS},", "", "Source: our books"], "--keep-totals"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rows_that_are_no_data_are_left_out_with_a_note(opened, lines, note):
    context = opened(saved(lines), "let")
    assert (
        counts(context) == clean() and context.shape == (300, 3) and note in " ".join(context.notes)
    )
    assert opened("t.csv", attributes="town").shape == (300, 1)


@pytest.mark.parametrize(
    ("lines", "options", "shape"),
    [
        (["#,a", "#1,u", "#1,v"], {}, (2, 2)),
        (["# of rooms,rent", "1,5", "2,7"], {}, (2, 2)),
        (["# of kids,town", "none,Rome", "one,Oslo", "two,Nice"], {}, (3, 2)),
        (["# of kids,town", ",Rome", "1,Oslo", "2,Nice"], {}, (3, 2)),
        ([HEADER, *ROWS, "New Ross,,,"], {}, (301, 4)),
        (
            [HEADER, *ROWS, "Source Code,,,", "c) No opinion,,,", "#blessed so happy,,,"],
            {},
            (303, 4),
        ),
        (["text, kind", "Hi there, ham", "Note: call me, spam", "See you, ham"], {}, (3, 2)),
        (["text, kind", "Hi there, ham", "Note: call me, spam"], {}, (2, 2)),
        (["x,y,c", "0.1,0.2,a", "0.1,0.1,a", "0.1,0.1,b", "0.4,0.5,b"], {}, (4, 3)),
        (["region,value", "North,absent", "South,3", "East,4", "West,5"], {}, (4, 2)),
        (["region,a,b", "North,-,-", "South,3,1", "East,4,1", "West,5,2"], {}, (4, 3)),
        (["# of kids", "none", "two"], {}, (2, 1)),
        (["# kids,town", "none,Rome", "one,Oslo", "two,Nice"], {}, (3, 2)),
        (["name", "Ann Lee", "Bo van Ek"], {}, (2, 1)),
        (["the id,the text", *['1,"Dear  all,\nsee  you\n  at  two\nAnn  Lee"'] * 3], {}, (3, 2)),
        (["date of birth", "12 March 1990", "3 May 1980"], {}, (2, 1)),
        (["text", '"hello', 'world"', "again"], {}, (2, 1)),
        ([HEADER, *ROWS, f"Total,{SUMS},"], {"keep_totals": True}, (301, 4)),
        ([HEADER, *ROWS, f"Total,{SUMS.split(',')[0]},7,"], {}, (301, 4)),
        (["a,b", "1,10", "2,20", "3,30"], {}, (3, 2)),
        (["0,1", "1,1", "0,1", "1,0"], {"header": True}, (3, 2)),
        (["a,b", *[f"{n},{n * n}" for n in range(20000)]], {}, (20000, 2)),
    ],
)
def test_rows_that_only_look_so_are_data(opened, lines, options, shape):
    assert opened(saved(lines), **options).shape == shape


def test_a_row_is_blank_only_if_all_its_columns_are(opened):
    path = saved([HEADER, *ROWS[:150], ",,,", "Ayr,,,", *ROWS[150:]])
    assert gx.partition(opened(path, attributes="rooms")).count == 301


def test_margins_of_a_table_of_frequencies(opened):
    counted = frame().groupby(["town", "rooms", "let"]).size().rename("n").reset_index()
    by_town, by_rooms = (
        counted.groupby([by, "let"])["n"].sum().reset_index() for by in ("town", "rooms")
    )
    whole = counted.groupby("let")["n"].sum().reset_index().assign(town="All", rooms="Total")
    table = pd.concat([counted, by_town.assign(rooms="Total"), by_rooms.assign(town="All"), whole])
    table.to_csv("t.csv", index=False)
    context = opened("t.csv", "let", weights="n")
    assert counts(context) == clean(ignore="rent") and "'town' is 'All'" in " ".join(context.notes)
    assert gx.partition(opened("t.csv", "let", weights="n", attributes="rooms")).count == 300
    assert gx.partition(opened("t.csv", "let", weights="n", keep_totals=True)).count == 1200
    table.assign(n=table["n"] + (table["town"] == "All")).to_csv("t.csv", index=False)
    assert "town = All" in [text for text, _, _ in counts(opened("t.csv", "let", weights="n"))]


def test_a_grand_total_beside_subtotals(opened):
    rows = ["a,y,1", "a,n ,2", "a,Total,3", "b,y,3", "b,n,4", "b,Total,7", "Total,,10"]
    context = opened(saved(["g,h,n", *rows]), weights="n")
    assert gx.partition(context).count == 10 and len(context.notes) == 2
    context = opened(saved(["g,h,n", *rows[:-1], "Total,,11"]), weights="n")
    assert gx.partition(context).count == 21 and "last row has 'Total'" in " ".join(context.notes)


def test_columns_separated_by_blanks(opened):
    aligned = frame().to_string(index=False).replace("Bath", '"Bath  Spa"').splitlines()
    expected = clean([line.replace("Bath", "Bath  Spa") for line in (HEADER, *ROWS)])
    assert counts(opened(saved(aligned, "t.txt"), "let", separator=" ")) == expected
    with pytest.raises(gx.InputError, match="--separator ' '"):
        opened("t.txt")
    with pytest.raises(gx.InputError, match=r"line 250: .* has 3 cells"):
        counts(
            opened(
                saved([*aligned[:249], "Ayr     300.25  no", *aligned[249:]]), "let", separator=" "
            )
        )
    assert opened(saved(["full name", "Ann Lee", "Bo Ek"])).shape == (2, 1)


def test_what_r_writes_by_default(opened):
    path = saved(
        ['"k" "n" "let"', '"1" "a" 3 TRUE', r'"2" "a \"big\", one" 4 FALSE', '"3" "b" 5 TRUE']
    )
    with pytest.raises(gx.InputError, match="--separator ' '"):
        opened(path)
    with pytest.raises(gx.InputError, match=r"line 3: .*--quoting backslash"):
        opened(path, separator=" ")
    assert ('k = a "big", one', 1, 0) in counts(
        opened(path, "let", separator=" ", quoting="backslash")
    )


def workbook(sheets, merged=()):
    book = pytest.importorskip("openpyxl").Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


def test_merged_cells_and_totals_in_a_sheet(opened):
    table = [
        HEADER.split(","),
        *frame().to_numpy().tolist(),
        ["Total", *map(float, SUMS.split(","))],
    ]
    rows = [[], *([None, *row] for row in (["Lettings"], *table, ["Source: our books"]))]
    merged = ["B2:E2", "B305:E305", *(f"B{top}:B{top + 74}" for top in range(4, 304, 75))]
    assert counts(opened(workbook({"Lets": rows}, merged), "let")) == clean()


def test_merged_cells_across_columns_and_over_blank_rows(opened):
    rows = [["g", "a", "b"], ["x", 1, 2], [None, 5], ["y", 3, 4], [], ["z", 6, 7]]
    context = opened(workbook({"Lets": rows}, ["A2:A3", "B3:C3", "A4:A5", "B4:B5", "C4:C5"]), "g")
    assert context.shape == (4, 2) and gx.covariance(context).means.tolist() == [3.75, 4.5]


def test_merged_cells_in_opendocument(opened):
    odf = pytest.importorskip("odf.table")
    from odf.opendocument import OpenDocumentSpreadsheet
    from odf.text import P

    book, sheet = OpenDocumentSpreadsheet(), odf.Table(name="Lets")
    sheet.addElement(blank := odf.TableRow(numberrowsrepeated=2))
    blank.addElement(odf.TableCell())
    for n, line in enumerate([HEADER, *ROWS], -1):
        sheet.addElement(row := odf.TableRow())
        row.addElement(odf.TableCell(numbercolumnsrepeated=2))
        for at, text in enumerate(line.split(",")):
            if not at and n > 0 and n % 75:
                row.addElement(odf.CoveredTableCell())
                continue
            height = 75 if not at and n >= 0 else 1
            row.addElement(cell := odf.TableCell(valuetype="string", numberrowsspanned=height))
            cell.addElement(P(text=text))
    book.spreadsheet.addElement(sheet)
    book.save("t.ods")
    assert counts(opened("t.ods", "let")) == clean()


def test_a_sheet_counts_its_own_rows(opened):
    rows = [
        [],
        ["town", "rooms", "rent", "let\n"],
        [None, "count", "GBP"],
        *frame().to_numpy().tolist(),
    ]
    with pytest.raises(gx.InputError, match=r"line 3: .*--skip 3 "):
        opened(workbook({"Lets": rows}), "let")
    assert counts(opened("t.xlsx", "let", skip=3)) == clean()


def test_the_sheet_that_has_the_decision(opened):
    table, key = (
        [HEADER.split(","), *frame().to_numpy().tolist()],
        [["name", "meaning"], ["let", "taken"]],
    )
    context = opened(workbook({"Key": key, "Empty": [], "Lets": table}), "let")
    assert counts(context) == clean() and "Read the sheet 'Lets'" in context.notes[0]
    with pytest.raises(gx.InputError, match=r"several others have it.*: North, South$"):
        opened(workbook({"Key": key, "North": table, "South": table}), "let")
    with pytest.raises(gx.InputError, match=r"no other has it.*: Key, Lets$"):
        opened(workbook({"Key": key, "Lets": table}), "sold")


@pytest.mark.parametrize("variant", ["Derry.", "Ｄｅｒｒｙ", "Ｄｅｒｒｙ．"])
def test_spellings_of_one_label(opened, variant):
    paths = (
        saved([HEADER, *ROWS[:280]], "a.csv"),
        saved(with_towns(dict.fromkeys(range(2, 22), variant), ROWS[280:])),
    )
    context = opened(paths, "let")
    assert counts(context) == clean() and f"reads {variant!r} as 'Derry'" in context.notes[0]
    assert len(gx.partition(opened(paths, nominal="town"), "town")) == 5


def test_labels_that_stay_as_they_are():
    labels = ["m²", "m2", "Mr.", "etc..", "etc.", "."]
    assert gx.Context({"k": labels}).labels().tolist() == [0, 1, 2, 3, 4, 5]


def test_new_rows_may_spell_a_label_the_other_way():
    fitted = gx.classifier(gx.Context({"k": ["a", "b"] * 20}, [True, False] * 20))
    assert fitted.predict({"k": ["a.", "ｂ"]}).tolist() == [True, False]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007.1", "250.0", "250.00"], ["007.1", "250.0", "250.00"]),
        (["0.5", "0", "0e0", "10.0"], [0, 0.5, 10]),
        (["12.5%", "8 %", "-3%", "NA"], [-3, 8, 12.5, None]),
        (["$1,200.50", "-$4", "$-2", "$ 8"], [-4, -2, 8, 1200.5]),
        (["1.830,75 €", "5\u00a0€"], [5, 1830.75]),
        (["R$ 2,50", "R$ 7"], [2.5, 7]),
        (["$5", "€5"], ["$5", "€5"]),
        (["5%", "5"], ["5", "5%"]),
        (["$5", "$$5"], ["$$5", "$5"]),
    ],
)
def test_codes_and_numbers_with_a_unit(opened, cells, expected):
    path = saved(["x\tlet", *(f"{cell}\t1" for cell in cells for _ in range(150))])
    assert list(gx.attribute_evidence(opened(path, "let"))["value"]) == expected


@pytest.mark.parametrize("name", ["t.jsonl", "t.ndjson.gz", "t.csv.xz", "t.zip"])
def test_json_lines_and_archives(opened, name):
    table = frame().assign(day="2024-03-01")
    text = (
        table.to_json(orient="records", lines=True) if "json" in name else table.to_csv(index=False)
    )
    if name == "t.zip":
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member in "lets/t.csv", "__MACOSX/lets/._t.csv", "README.txt":
                archive.writestr(member, text)
    else:
        compress = {"gz": gzip.compress, "xz": lzma.compress}.get(name[-2:], bytes)
        Path(name).write_bytes(compress(text.encode()))
    assert counts(opened(name, "let")) == counts(gx.Context(table, "let"))
    Path(name).write_bytes(Path(name).read_bytes()[:-40])
    with pytest.raises(gx.InputError, match=name):
        counts(opened(name, "let"))


def test_an_archive_of_two_tables(opened):
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("a.csv", "a\n1\n")
        archive.writestr("b.csv", "a\n1\n")
    with pytest.raises(gx.InputError, match=r"must hold one table.*a\.csv, b\.csv"):
        opened("t.zip")


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [("sav", "SPSS"), ("dta", "Stata"), ("sas7bdat", "SAS"), ("RDS", "an R"), ("pkl.gz", "pickle")],
)
def test_other_programs_files_are_named(opened, suffix, kind):
    with pytest.raises(gx.InputError, match=f"{kind}.*dataframe"):
        opened(saved(["\0"], f"t.{suffix}"))


def test_an_index_that_dask_saved_is_no_attribute(opened):
    pytest.importorskip("dask.dataframe").from_pandas(frame(), npartitions=3).to_parquet("t")
    assert counts(opened("t", "let")) == clean()


def test_every_row_of_a_folder_is_read_once(opened):
    saved([HEADER, *ROWS[:100]], "t/a/part.csv")
    saved([HEADER, *ROWS[100:200]], "elsewhere/part.csv")
    for link, target in (
        ("t/b", "elsewhere"),
        ("t/0-latest", "t/a"),
        ("t/a/up", "t"),
        ("t/c", "elsewhere"),
    ):
        Path(link).symlink_to(Path(target).resolve())
    for name in "README", "_SUCCESS", "_temporary/part.csv", ".part.csv.crc", "notes.md":
        saved(["no table"], f"t/{name}")
    saved([HEADER, *ROWS[200:]], "t/part-2")
    with pytest.raises(gx.InputError, match=r"part-2: it may hold some of the rows.*--format"):
        opened("t", "let")
    context = opened("t", "let", format="csv")
    assert counts(context) == clean() and context.notes[0].endswith("not known: notes.md.")


def test_files_that_only_seem_to_hold_no_data(opened):
    for name in "t/license-2020.csv", "t/license=MIT/part.csv", "t/.store/b":
        saved([HEADER, *ROWS], name)
    Path("t/b.csv").symlink_to(".store/b")
    for name in "participants.pdf", "._license=MIT", "LICENSE.txt":
        saved(["no table"], f"t/{name}")
    assert opened("t", "let").shape == (900, 4)


def test_a_key_may_start_with_an_underscore(opened):
    for day in 1, 2:
        saved([HEADER, *ROWS], f"t/_day={day}/part.csv")
    assert gx.partition(opened("t", "let"), "_day").sizes.tolist() == [300, 300]


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/x", "metadata/v1.metadata.json"])
def test_tables_with_a_log_are_refused(opened, log):
    saved(["{}"], f"t/{log}")
    saved([HEADER, *ROWS], "t/k=1/part.csv")
    for path in "t", "t/k=1", "t/*/*.csv":
        with pytest.raises(gx.InputError, match=r"(Delta|Hudi|Iceberg) table"):
            opened(path)
    assert opened("t/k=1/part.csv").shape == (300, 4)


def test_columns_with_no_name(opened):
    paths = saved([f"{line}," for line in (HEADER, *ROWS)], "a.csv"), saved([HEADER, *ROWS])
    assert opened(paths, "let").shape == (600, 3)
    saved(
        [f",,{HEADER},", *(f",r{n},{row},{'NA' if n == 290 else ''}" for n, row in enumerate(ROWS))]
    )
    assert opened("t.csv", "let").attributes == ("town", "rooms", "rent", "a6")
    pq.write_table(pa.table([[1, 1], [2, 3], [4, 4], [5, 5]], ["a", "", "a", "b"]), "t.parquet")
    context = opened("t.parquet", attributes=["b", "a_2", "a1"])
    assert gx.moments(context).count == 2 and gx.covariance(context).means.tolist() == [5, 4, 2.5]


def test_labels_like_formulas_come_back_from_a_saved_file(opened):
    labels = ["+ve", "-ve", "=A", "@b", "'=A", "=A'", "'-5'", "'quoted'", "=", "-", "''+x"]
    context = gx.Context({"=k": labels * 9}, np.arange(99) % 2)
    context.save("t.csv")
    cells = pd.read_csv("t.csv", header=None, dtype=str)[0]
    assert set(cells[cells.str.match(r"[=+\-@]")]) == {"-"}
    assert counts(opened("t.csv", "decision")) == counts(context)
    assert counts(opened(saved(["k,let", "'-inf-5',1"]), "let")) == [("k = '-inf-5'", 1, 1)]


@pytest.mark.parametrize(
    ("heading", "options"),
    [("remark", {"ignore": "remark"}), ("crème", {"attributes": ["town", "rooms", "rent"]})],
)
def test_bad_bytes_do_not_matter_in_a_column_that_is_not_read(opened, heading, options):
    path = saved([f"{HEADER},{heading}", *(f"{row},café" for row in ROWS)], encoding="latin-1")
    assert counts(opened(path, "let", **options)) == clean()
    with pytest.raises(gx.InputError, match="--encoding"):
        counts(opened(path, "let"))
