"""Only the columns asked for are decoded, and text is typed in the pass that counts it."""

import json

import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import assert_same_summaries, counts_of, mixed_frame

import gpuctx as gx
from gpuctx.sources.formats.tables import TablePart
from gpuctx.sources.parts import BATCH_BYTES


@pytest.fixture
def passes(monkeypatch):
    """Return the columns of each pass over a file. A look at its first rows is no pass."""
    found, tables = [], TablePart.tables

    def watched(part, columns, size=BATCH_BYTES):
        found.extend([list(columns)] if size >= BATCH_BYTES else [])
        return tables(part, columns, size)

    monkeypatch.setattr(TablePart, "tables", watched)
    return found


@pytest.mark.parametrize(("suffix", "count"), [("csv", 2), ("parquet", 3)])
def test_only_the_columns_and_passes_that_are_needed(tmp_path, passes, suffix, count):
    frame = mixed_frame().assign(fate=lambda frame: (frame["fate"] == "a") * 1)
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"t.{suffix}", index=False)
    context = gx.scan(path, "fate")
    assert "1 attribute," in repr(context.select("k")) and passes == []
    for work in gx.evidence, gx.moments, gx.pca, gx.reduct:
        work(gx.scan(path, "fate").select("k"))
        assert passes.pop() == ["k", "fate"] and passes == []
    gx.analyze(context)
    assert len(passes) == count
    passes.clear()
    assert json.loads(gx.analyze(context, attributes="k").to_json())["classes"] is None
    gx.read(path, "fate", attributes="k")
    assert {name for columns in passes for name in columns} == {"k", "fate"}


def test_damage_does_not_matter_in_a_column_that_is_not_read(tmp_path):
    frame = mixed_frame()
    frame.assign(junk=range(len(frame))).to_parquet(path := tmp_path / "t.parquet")
    chunk = pq.read_metadata(path).row_group(0).column(frame.shape[1])
    with path.open("r+b") as file:
        file.seek(chunk.dictionary_page_offset)
        file.write(b"\xff" * 20)
    expected = gx.Context(frame, "fate", weights="n")
    for opened in gx.read, gx.scan:
        assert_same_summaries(opened(path, "fate", weights="n", ignore="junk"), expected)
    assert gx.analyze(gx.scan(path, "fate"), attributes="k").examined == ("k",)
    dd = pytest.importorskip("dask.dataframe")
    lazy = gx.Context(dd.read_parquet(path), "fate", weights="n")
    assert counts_of(gx.partition(lazy, "k")) == counts_of(expected.select("k"))
    for context in gx.scan(path), gx.scan(path, attributes="junk"):
        with pytest.raises(gx.InputError, match=r"cannot read .*t\.parquet"):
            gx.partition(context)


def test_a_frame_s_columns_are_converted_only_when_used():
    frame = pd.DataFrame({"k": list("ab") * 15, "odd": [{}] * 30, "d": [0, 1] * 15})
    context = gx.Context(frame, "d")
    assert gx.evidence(context, attributes="k")["hits"].tolist() == [0, 15]
    assert "of equal rows" not in str(analysis := gx.analyze(context, attributes="k"))
    assert analysis.classes is None
    with pytest.raises(gx.InputError, match="column 'odd' must hold"):
        gx.evidence(context)


CELLS = [
    "1",
    "2",
    "1.0",
    "01",
    "1,5",
    "1.234",
    "",
    "NA",
    "x",
    "yes",
    "Yes",
    "true",
    "a",
    "a.",
    "$1",
    "inf",
    "2024-01-02",
    "13/01/2024",
]
runs = st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=2), min_size=1, max_size=3)


@pytest.mark.filterwarnings("ignore:.*differ only in case")
@pytest.mark.parametrize(
    ("work", "shown"),
    [
        (gx.attribute_evidence, lambda table: table.to_pandas().to_csv()),
        (gx.covariance, lambda found: (found.columns, found.matrix.round(9).tolist())),
        (
            gx.analyze,
            lambda found: (found.columns, found.cuts, found.classes, repr(found.evidence)),
        ),
    ],
    ids=["evidence", "covariance", "analyze"],
)
@given(first=runs, second=runs, decision=runs)
def test_late_cells_give_what_reading_gives(
    tmp_path, small_batches, work, shown, first, second, decision
):
    columns = (
        [run[n % len(run)] for run in own for n in range(240 // len(own))]
        for own in (first, second, decision)
    )
    rows = ("\t".join([str(n % 7), *cells]) for n, cells in enumerate(zip(*columns, strict=True)))
    (path := tmp_path / "t.tsv").write_text("\n".join(["n\ta\tb\td", *rows]))

    def result(opened):
        try:
            found = work(context := opened(path, "d", header=True))
        except gx.InputError as error:
            return str(error).removeprefix(f"{path}: ")
        return shown(found), context.shape, context.notes

    assert result(gx.scan) == result(gx.read)


def test_a_wrong_guess_costs_one_more_pass(tmp_path, small_batches, passes):
    (path := tmp_path / "t.csv").write_text("x,d\n" + "1,0\n1.0,1\n" * 500 + "word,1\n")
    context = gx.scan(path, "d")
    assert gx.partition(context).sizes.tolist() == [500, 500, 1] and len(passes) == 2
    assert len(gx.partition(context)) == 3 and len(passes) == 3


def test_a_late_word_makes_infinity_a_label(tmp_path, small_batches):
    (path := tmp_path / "t.csv").write_text("x,y\n" + "1,0\ninf,1\n" * 500 + "word,1\n")
    assert gx.covariance(gx.scan(path)).columns == gx.covariance(gx.read(path)).columns


def test_a_column_that_is_not_asked_for_can_show_what_a_comma_means(tmp_path):
    (path := tmp_path / "t.csv").write_text("a;b;d\n1,234;0,5;1\n")
    frame = pd.read_csv(path, sep=";", dtype=str).assign(odd=[{}])
    narrow = (opened(path, "d", attributes=iter("a")) for opened in (gx.read, gx.scan))
    for context in gx.scan(path, "d"), gx.Context(frame, "d"), *narrow:
        assert list(gx.attribute_evidence(context.select("a"))["value"]) == [1.234]


def test_spellings_are_found_among_numbers_that_turn_out_to_be_text(tmp_path, small_batches):
    (path := tmp_path / "t.csv").write_text("\n".join(["x", *map(str, range(900)), "７", "a"]))
    assert len(gx.partition(gx.scan(path))) == len(gx.partition(gx.read(path))) == 901


def test_a_category_that_no_row_has_is_no_other_spelling():
    labels = pd.Categorical(["a.", "b"], ["a", "a.", "B", "b"])
    assert list(gx.attribute_evidence(gx.Context({"k": labels}, [0, 1]))["value"]) == ["a.", "b"]


@pytest.mark.parametrize("opened", [gx.read, gx.scan])
def test_new_rows_from_a_file_have_the_fitted_missing_cells(tmp_path, opened):
    fitted = gx.pca(gx.Context({"n": [1, 2, 3, -999]}, missing=-999))
    (path := tmp_path / "t.csv").write_text("n\n1\n-999\n")
    assert fitted.transform(opened(path))[1, 0] == 0


def test_attributes_are_chosen_among_the_other_columns(tmp_path):
    (path := tmp_path / "t.csv").write_text("__index_level_0__,7,d\n1,u,2\n1,v,3\n")
    assert gx.read(path, "d").attributes == ("__index_level_0__", "7")
    assert gx.read(path, [7], attributes="d").shape == (2, 1)
    with pytest.raises(gx.InputError, match=r"attribute 'd'; choose from: __index_level_0__, 7;"):
        gx.read(path, "d", attributes="d")
