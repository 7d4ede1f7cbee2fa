import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import mixed_frame

import gpuctx as gx
from gpuctx import benchmark, cli
from gpuctx.benchmark.placing import resident
from gpuctx.benchmark.report import Run
from gpuctx.runtime import backend


@pytest.fixture
def run(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["gpuctx", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def titanic(titanic_file):
    return titanic_file, "--decision", "survived", "--weights", "people"


FLU = Path(__file__).parents[2] / "examples" / "flu.toml"


def test_infer(run):
    status, out, err = run("infer", FLU, "--observe", "fever=1", "--certainty", "Cough = 5")
    assert (status, err) == (0, "")
    assert ["flu", "0.05", "0.4412"] in [line.split() for line in out.splitlines()]
    found = json.loads(run("infer", FLU, "--observe", "short of breath=1", "--json")[1])
    assert [rule["ratio"] for rule in found["rules"]] == pytest.approx([1, 1, 1, 60])
    for given, message in ("fever", "NAME=NUMBER"), ("fever=2", "from 0 to 1"), ("x=1", "unknown"):
        status, out, err = run("infer", FLU, "--observe", given)
        assert (status, out) == (2, "") and message in err


def test_extents_and_a_split_by_column(run, titanic):
    out = run("evidence", *titanic, "--match", "extent", "--confidence", "0.5")[1]
    assert len(pd.read_csv(io.StringIO(out)).query("ls_low <= ls <= ls_high")) == 28
    found = json.loads(run("analyze", *titanic, "--split-by", "class", "--json")[1])
    assert (found["held_out"]["first_held"], found["held_out"]["rows"]) == ("Crew", 885)


def test_a_large_file_is_streamed(run, titanic, monkeypatch):
    expected = run("evidence", *titanic)
    monkeypatch.setattr("gpuctx.sources.formats.catalog.LARGE_FROM_BYTES", 100)
    monkeypatch.setattr("gpuctx.read", None)
    assert run("evidence", *titanic) == expected


def test_an_interruption_leaves_no_file(run, titanic, tmp_path, monkeypatch):
    def interrupted(chunks, file):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr("gpuctx.results.table.write_csv", interrupted)
    assert run("evidence", *titanic, "--output", tmp_path / "out.csv")[0] == 130
    assert not list(tmp_path.iterdir())


def test_simplify(run, tmp_path):
    (path := tmp_path / "in.csv").write_text("a,twice,d\n1,2,x\n-9,-9,y\n3,6,y\n2,4,x\n")
    status, out, _ = run(
        "simplify", path, "--decision", "d", "--missing", "-9", "--output", tmp_path / "out.csv"
    )
    assert (status, out) == (0, "a\n")
    assert (tmp_path / "out.csv").read_text().split() == [
        '"a","d"',
        '1,"x"',
        ',"y"',
        '3,"y"',
        '2,"x"',
    ]


def test_analyze(run, titanic):
    status, out, err = run("analyze", *titanic)
    assert (status, err) == (0, "")
    assert "2,201 objects with 3 attributes, in 14 classes" in out
    found = json.loads(run("analyze", *titanic, "--outcome", "Yes", "--json")[1])
    assert (found["rows"], found["classes"], len(found["evidence"])) == (2201, 14, 14)
    assert found["evidence"][0]["ls"] == pytest.approx(73.347398)


def test_evidence_in_every_format(run, titanic, tmp_path, monkeypatch):
    monkeypatch.setattr("gpuctx.results.table.CHUNK_ROWS", 3)
    command = "evidence", *titanic, "--attributes", "sex, age"
    expected = pd.read_csv(io.StringIO(run(*command)[1]))
    assert expected["hits"].tolist() == [109, 316, 17, 28, 1329, 338, 35, 29]
    for suffix, read in (
        (".csv", pd.read_csv),
        (".parquet", pd.read_parquet),
        (".json", pd.read_json),
    ):
        assert run(*command, "--output", tmp_path / f"out{suffix}") == (0, "", "")
        pd.testing.assert_frame_equal(read(tmp_path / f"out{suffix}"), expected)


def test_exported_text_is_no_formula(run, tmp_path):
    (path := tmp_path / "in.csv").write_text('=cmd,"d,e"\n1,=1+1\n1,-\n1,@x\n1,\n')
    status, out, err = run("evidence", path, "--decision", '"d,e"')
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [(row["condition"], row["outcome"]) for row in rows] == [
        ("'=cmd = 1", outcome) for outcome in ("-", "'=1+1", "'@x")
    ]
    assert (status, err) == (0, "gpuctx: Left out: 1 row with a missing decision.\n")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,d\n1,x\n", ["--decision", "e"], "choose from: a, d"),
        ("a,d\n1,x\n", ["--decision", "d", "--outcome", "y"], "choose from: x"),
        ("a,d\n1,x\n2\n", ["--decision", "d"], "line 3"),
        ("a,d\n", ["--decision", "d"], "no rows"),
        (None, ["--decision", "d"], "No such file"),
        ("a,d\n-1,x\n", ["--decision", "d", "--weights", "a"], "whole numbers"),
        ("a,d\n1.5,x\n", ["--decision", "d", "--weights", "a"], "whole numbers"),
        ("a,d\n1,x\n", ["--decision", "d", "--backend", "gpu"], "unknown backend"),
    ],
)
def test_bad_input_is_one_line_and_loses_nothing(run, tmp_path, content, options, message):
    path, output = tmp_path / "in.csv", tmp_path / "out.csv"
    output.write_text("earlier")
    if content is not None:
        path.write_text(content)
    for command in ["analyze"], ["evidence", "--output", output]:
        status, out, err = run(*command, path, *options)
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert message in err
    assert output.read_text() == "earlier"


def test_a_failed_write_leaves_the_old_file(run, titanic, tmp_path, monkeypatch):
    def fill_the_disk(table, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (output := tmp_path / "out.csv").write_text("earlier")
    monkeypatch.setattr("gpuctx.results.table.write_csv", fill_the_disk)
    status, _, err = run("evidence", *titanic, "--output", output)
    assert (status, "No space left" in err) == (2, True)
    assert (list(tmp_path.iterdir()), output.read_text()) == ([output], "earlier")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output(titanic):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "gpuctx", "evidence", *map(str, titanic)]
        done = subprocess.run(
            command, stdout=full, stderr=subprocess.PIPE, cwd=Path(__file__).parents[2]
        )
    assert (done.returncode, done.stderr) == (
        2,
        b"gpuctx: cannot write the result: No space left on device\n",
    )


def test_bad_outputs(run, tmp_path):
    (path := tmp_path / "in.csv").write_text("a,d\n1,x\n")
    for name, message in (
        ("in.csv", "is an input"),
        ("o.txt", ".parquet"),
        ("no/o.csv", "no folder"),
    ):
        status, _, err = run("evidence", path, "--decision", "d", "--output", tmp_path / name)
        assert (status, message in err) == (2, True)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "a,d\n1,x\n")


def test_info_and_bench_without_a_gpu(run, monkeypatch, titanic):
    monkeypatch.setattr(backend, "gpu_problem", lambda: "CuPy is not installed")
    assert "unavailable: CuPy is not installed; install" in run("info")[1]
    status, out, _ = run("bench", "--rows", 500, "--attributes", 5)
    assert (status, "No GPU: CuPy is not installed" in out, "CPU ms" in out) == (0, True, True)
    results = json.loads(run("bench", *titanic, "--json")[1])["results"]
    assert [(r["cpu_seconds"] > 0, r["gpu_seconds"]) for r in results] == [(True, None)] * 4
    found = json.loads(run("bench", titanic[0], "--json")[1])
    assert (
        len(found["results"]) == 3 and "Not timed, rules: there is no decision" in found["notes"][0]
    )
    assert run("bench", "--backend", "cuda")[0] == 2
    assert "give them no file" in run("bench", *titanic, "--rows", 5)[2]


@pytest.mark.gpu
def test_info_and_bench_with_a_gpu(run, titanic):
    assert "cuda    available" in run("info")[1]
    for arguments in ["--rows", 5000], titanic:
        results = json.loads(run("bench", *arguments, "--json")[1])["results"]
        assert [(r["speedup"] > 0, r["agree"]) for r in results] == [(True, True)] * 4
        assert all(r["resident_speedup"] > 0 for r in results)
    assert (
        run("analyze", *titanic, "--backend", "cuda")[1].replace("cuda", "cpu")
        == run("analyze", *titanic)[1]
    )


def test_bench_can_hold_a_file_on_a_device(xp, tmp_path):
    mixed_frame().to_csv(path := tmp_path / "t.csv", index=False)
    context = gx.read(path, "fate", weights="n")
    placed = resident(context, xp.place)
    assert xp.host(gx.partition(placed).sizes).sum() == gx.partition(context).count
    for name, task in benchmark.TASKS.items():
        assert benchmark.agree(task(context), task(placed)), name
    assert resident(gx.scan(path), xp.place) is None


def test_bench_shows_the_speedup_and_any_disagreement(monkeypatch, tmp_path):
    monkeypatch.setattr(backend, "describe_gpu", lambda: "a card")
    ladder = [
        benchmark.Comparison(
            "PCA", rows, *(benchmark.Timing(s, 2) for s in (cpu, 0.25, 0.1)), False
        )
        for rows, cpu in ((9, 0.3), (90, 0.2), (900, 0.5))
    ]
    report = Run(2, 1, None, ladder)
    assert "PCA 900 500 250 2.0x 100 5.0x NO".split() in map(str.split, str(report).splitlines())
    assert "PCA from 900 rows" in str(report) and "CPU 6.0 s" in " ".join(str(report).split())
    report.save_plot(tmp_path / "times.svg")
    assert "GPU wins from here" in (tmp_path / "times.svg").read_text()
    assert benchmark.agree([np.array([1.0, np.nan])], [np.array([1 + 1e-12, np.nan])])
    assert not benchmark.agree([np.array([1.0])], [np.array([1 + 1e-8])])
    assert not benchmark.agree([np.array([10**12])], [np.array([10**12 + 1])])


def test_a_small_analysis_loads_no_compiler(titanic):
    command = [sys.executable, "-X", "importtime", "-m", "gpuctx", "analyze", *map(str, titanic)]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=Path(__file__).parents[2], env=environment
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, imported & {"numpy", "numba", "cupy"}) == (0, {"numpy"})
