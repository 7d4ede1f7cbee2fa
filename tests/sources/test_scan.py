"""Scanning gives what reading does, in bounded memory."""

import contextlib
import io
import json
import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import assert_same_summaries, mixed_frame

import gpuctx as gx
from gpuctx.summaries import fold, sampling
from gpuctx.summaries.counts import tally


def in_files(frame, folder, suffix, edges):
    """Write the rows to several files, every other with its columns the other way round."""
    folder.mkdir()
    for at, (start, stop) in enumerate(zip([0, *edges], [*edges, len(frame)], strict=True)):
        part, path = frame.iloc[start:stop, :: (-1) ** at], folder / f"{at}{suffix}"
        part.to_parquet(path, row_group_size=70) if suffix == ".parquet" else part.to_csv(
            path, index=False
        )
    (folder / "_SUCCESS").touch()
    return folder


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet"])
@given(edges=st.lists(st.integers(1, 400), max_size=3).map(sorted))
def test_any_split_gives_the_same_summaries(tmp_path_factory, small_batches, suffix, edges):
    frame = mixed_frame()
    folder = in_files(frame, tmp_path_factory.mktemp("scan") / "days", suffix, edges)
    expected = gx.Context(frame, "fate", weights="n")
    for paths in folder, folder / f"*{suffix}":
        assert_same_summaries(gx.scan(paths, "fate", weights="n"), expected)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_every_function_takes_a_scan(tmp_path, small_batches, suffix):
    folder = in_files(mixed_frame(), tmp_path / "days", suffix, [250])

    def results(context):
        context.save(tmp_path / "copy.csv")
        fitted = gx.classifier(context)
        tables = (
            gx.importance(context),
            gx.rules(context, "a"),
            gx.regions(context, "a", attributes="k"),
        )
        return [
            context.shape,
            context.outcomes,
            context.labels("k").tolist(),
            gx.reduct(context),
            gx.extent(context, "k = u").tolist(),
            gx.discretize(context).cuts,
            gx.simplify(context).kept,
            (tmp_path / "copy.csv").read_text(),
            str(gx.analyze(context, split_by="day")),
            *map(repr, tables),
            fitted.predict(context).tolist(),
            gx.pca(context).transform(context)[:, 0].round(8).tolist(),
        ]

    assert results(gx.scan(folder, "fate")) == results(gx.read(folder, "fate"))


@pytest.mark.parametrize("order", "CF")
def test_npy(tmp_path, small_batches, order):
    matrix = np.random.default_rng(0).integers(0, 3, (400, 4))
    np.save(tmp_path / "1.npy", np.array(matrix[:200], np.uint8, order=order))
    np.save(tmp_path / "2.npy", np.array(matrix[200:], order=order))
    options = {"names": list("wxyz"), "nominal": "x", "ignore": "y"}
    assert_same_summaries(gx.scan(tmp_path, "w", **options), gx.Context(matrix, "w", **options))


def test_a_messy_file(tmp_path, small_batches):
    rows = [f"r{i};{i % 3},5;{'x' * (i % 2)};{1 if i < 399 else 'word'};" for i in range(400)]
    (path := tmp_path / "t.csv").write_text(
        "\n".join(["Title", ";a;d;late;", *rows[:300], " ; ", *rows[300:]])
    )
    scanned, read = gx.scan(path, "d"), gx.read(path, "d")
    assert (scanned.attributes, scanned.notes) == (("a", "late"), read.notes)
    assert_same_summaries(scanned, read)
    path.write_text(path.read_text() + "\n1;2\n")
    with pytest.raises(gx.InputError, match=r"t\.csv: line 404: '1;2' has 2 cells"):
        gx.scan(path, "d")


def test_labels_are_kept_apart_as_in_memory(tmp_path):
    (tmp_path / "1.csv").write_text("k,d\nYes,1\nNo,0\n")
    (tmp_path / "2.csv").write_text("k,d\nyes,1\nno,0\n")
    assert len(gx.partition(gx.scan(tmp_path, "d"))) == 2
    with pytest.warns(UserWarning, match="differ only in case"):
        assert len(gx.partition(gx.scan(tmp_path, "d", nominal="k"))) == 4


def test_ids_are_known_from_a_sample(little_memory):
    generator = np.random.default_rng(0)
    data = {"row": 7 * np.arange(40000), "order_no": generator.integers(0, 20000, 40000)}
    assert gx.analyze(gx.Context(data, generator.random(40000) < 0.5)).ids == ("row",)


@pytest.mark.parametrize("labels", [["a", "b", "c"], ["1", "2", "longer than a view"]])
def test_text_held_as_views_can_be_sampled(little_memory, labels):
    generator = np.random.default_rng(0)
    picks, noise = generator.integers(0, 3, 40000), generator.random(40000)
    picks[:20] = 0  # so that the first cells do not settle how the column is read
    text = pa.array(np.array(labels)[picks]).cast(pa.string_view())
    analysis = gx.analyze(gx.Context({"k": text, "x": noise}, picks == 1))
    assert "seeded sample" in " ".join(analysis.notes)
    assert json.loads(analysis.to_json())["selected"] == ["k"]


def test_bad_input(tmp_path):
    frame = pd.DataFrame({"a": [1, 2], "w": [1, -1]})
    frame.to_parquet(first := tmp_path / "1.parquet")
    for other, message in (
        (frame[["a"]], "differ in their columns: w"),
        (frame.astype(str), "differ in type: 'a'"),
    ):
        other.to_parquet(tmp_path / "2.parquet")
        with pytest.raises(gx.InputError, match=message):
            gx.scan(tmp_path)
    with pytest.raises(gx.InputError, match="by name"):
        gx.scan(first, np.array([0, 1]))
    with pytest.raises(gx.InputError, match="'w' is -1 in row 1"):
        gx.partition(gx.scan(first, weights="w"))
    context = gx.scan(first)
    (frame + 1).to_parquet(first)
    os.utime(first, ns=(0, 0))
    with pytest.raises(gx.InputError, match=r"1\.parquet: it has changed since it was scanned"):
        gx.partition(context)


@pytest.fixture
def little_memory(monkeypatch, block_rows):
    block_rows(500)
    monkeypatch.setattr(fold, "ALWAYS_FITS", 0)
    monkeypatch.setattr(fold, "free_host_memory", lambda: 1_000_000)
    monkeypatch.setattr(sampling, "SAMPLED_ROWS", 2000)


def test_classes_that_do_not_fit(tmp_path, little_memory, small_batches):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": generator.random(9000),
            "k": generator.integers(0, 3, 9000),
            "z": generator.random(9000),
        }
    )
    frame["d"], frame.loc[::9, "z"] = (frame["x"] > 0.5) & (frame["k"] > 0), np.nan
    frame.to_parquet(path := tmp_path / "t.parquet")
    reports = []
    for context in gx.Context(frame, "d"), gx.scan(path, "d"):
        with pytest.raises(gx.InputError, match=r"do not fit in memory.*fewer attributes"):
            gx.partition(context)
        assert gx.select_attributes(context) == ("x", "k")
        cut = gx.discretize(context)  # which needs no classes, and so no sample
        assert not cut.notes and (frame["x"] > cut.cuts["x"][0]).sum() <= (frame["x"] > 0.5).sum()
        reports.append(json.loads((analysis := gx.analyze(context)).to_json()))
        assert "very many classes" in str(analysis) and "seeded sample" in " ".join(analysis.notes)
    found = reports[0]
    assert (found["classes"], found["reduct"], found["rows"], found["selected"]) == (
        None,
        None,
        9000,
        ["x", "k"],
    )
    exact = gx.discretize(gx.Context(frame, "d"), found["cuts"])
    for key, table in (
        ("evidence", gx.evidence(exact, attributes=["x", "k"])),
        ("attribute_evidence", gx.attribute_evidence(exact)),
    ):
        counts = {row["condition"]: (row["support"], row["hits"]) for row in table.records()}
        assert {row["condition"]: (row["support"], row["hits"]) for row in found[key]} == counts
    assert found["columns"][2] == {
        "name": "z",
        "kind": "numeric",
        "written_as": None,
        "values": None,
        "missing": 1000,
    }
    for key in "evidence", "rules", "cuts", "held_out":
        assert reports[1][key] == found[key]


class OutOfMemoryError(MemoryError):
    """As CuPy names its own."""


@pytest.mark.parametrize("room", [300, 20])
def test_running_out_of_gpu_memory_midway(xp, monkeypatch, block_rows, room):
    matrix = np.random.default_rng(0).integers(0, 3, (1000, 3))
    expected, counted = gx.partition(matrix).sizes.tolist(), tally.tally_block

    def within_room(block, will_merge):
        if block.start and block.length > room:
            raise OutOfMemoryError
        return counted(block, will_merge)

    block_rows(400)
    monkeypatch.setattr("gpuctx.summaries.counts.partition.tally_block", within_room)
    assert xp.host(gx.partition(xp.context(matrix)).sizes).tolist() == expected


def test_a_gpu_with_no_room_yields_to_the_cpu_only_under_auto(monkeypatch):
    import array_api_strict

    def only_on_the_host(block, will_merge):
        if block.place != gx.runtime.backend.HOST:
            raise OutOfMemoryError
        return tally.tally_block(block, will_merge)

    monkeypatch.setattr("gpuctx.summaries.counts.partition.tally_block", only_on_the_host)
    matrix = array_api_strict.asarray([[0], [1], [0]])
    assert np.from_dlpack(gx.partition(matrix).sizes).tolist() == [2, 1]
    with pytest.raises(gx.InputError, match="too little free memory"):
        gx.partition(gx.Context(matrix, backend="cpu"))


@pytest.mark.gpu
def test_a_gpu_capped_below_the_input():
    import cupy

    matrix = np.random.default_rng(0).integers(0, 2, (2**23, 8)).astype(float)
    pool, expected = cupy.get_default_memory_pool(), gx.Context(matrix, backend="cpu")
    pool.free_all_blocks()
    pool.set_limit(pool.used_bytes() + 2**26)
    try:
        assert_same_summaries(gx.Context(matrix, backend="cuda"), expected)
    finally:
        pool.set_limit(0)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_in_a_terminal(monkeypatch, block_rows, is_terminal):
    monkeypatch.setattr("gpuctx.runtime.progress.QUIET_SECONDS", 0)
    block_rows(5)
    (screen := io.StringIO()).isatty = lambda: is_terminal
    with contextlib.redirect_stderr(screen):
        gx.partition(np.eye(10))
    assert ("]  50%" in screen.getvalue()) == screen.getvalue().endswith(" \r") == is_terminal


@pytest.mark.parametrize("opened", [gx.read, gx.scan])
def test_folders_named_by_key_and_value_are_columns(tmp_path, opened):
    frame = pd.DataFrame(
        {"x": [1, 2, 3, 4], "year": [2020, 2020, 2021, 2021], "town": ["a/b", "c d", None, "a/b"]}
    )
    folder = tmp_path / "not=this" / "data"
    frame.to_parquet(folder, partition_cols=["year", "town"])
    expected = gx.Context(frame, "town")
    for paths in folder, folder / "*" / "*" / "*.parquet", sorted(folder.glob("*/*/*")):
        assert_same_summaries(opened(paths, "town"), expected)
    assert gx.partition(opened(folder), "year").sizes.tolist() == [2, 2]
    assert opened(folder / "year=2020").attributes == ("x", "town")
    assert opened(next(folder.glob("*/*/*"))).attributes == ("x",)


@pytest.mark.parametrize("opened", [gx.read, gx.scan])
def test_a_file_s_own_column_wins_over_its_folder(tmp_path, opened):
    for folder, text in {"k=1/j=p": "k,v\n7,a\n", "k=2": "k,v\n8,b\n"}.items():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "part.csv").write_text(text)
    conditions = gx.evidence(opened(tmp_path, "v"), "a")["condition"].tolist()
    assert conditions == ["k = 7 & j = p", "k = 8 & j = ?"]


@pytest.mark.parametrize("repeats", [False, True])
def test_row_names_are_found_as_reading_finds_them(tmp_path, small_batches, repeats):
    frame = pd.DataFrame({"x": np.arange(900) % 3}, np.arange(900) % (600 if repeats else 900))
    frame.to_csv(path := tmp_path / "t.csv")
    assert gx.scan(path).attributes == gx.read(path).attributes == ("a0", "x")[not repeats :]
