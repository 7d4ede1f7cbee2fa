"""A real cluster of two processes, on loopback."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from tables import assert_same_moments, assert_same_summaries, counts_of, mixed_frame

import gpuctx as gx
from gpuctx.runtime import cluster
from gpuctx.sources.formats.tables import TablePart

distributed, da, dd = map(pytest.importorskip, ["distributed", "dask.array", "dask.dataframe"])
Client, LocalCluster = distributed.Client, distributed.LocalCluster


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(
            **options, scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        ) as local,
        Client(local, set_as_default=False) as connected,
    ):
        yield connected


def write_days(folder, suffix):
    frame = mixed_frame()
    for day in range(10):
        part, path = frame[40 * day : 40 * day + 40], folder / f"{day}{suffix}"
        part.to_csv(path, index=False) if suffix == ".csv" else part.to_parquet(path)
    return gx.Context(frame, "fate", weights="n")


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_workers_read_their_own_files(client, tmp_path, monkeypatch, suffix):
    expected, scanned = write_days(tmp_path, suffix), gx.scan(tmp_path, "fate", weights="n")
    report = str(gx.analyze(gx.read(tmp_path, "fate", weights="n")))
    monkeypatch.setattr(TablePart, "tables", None)  # here, but not in the workers
    assert counts_of(gx.partition(scanned, client=client)) == counts_of(expected)
    assert_same_moments(gx.moments(scanned, client=client), expected)
    assert str(gx.analyze(scanned, client=client)) == report
    assert_same_summaries(gx.scan(tmp_path, "fate", weights="n", client=client), expected)


def test_a_collection_with_empty_parts():
    frame = mixed_frame()[["x", "n"]].assign(row=range(400))
    lazy = dd.from_pandas(frame, 4)
    assert_same_summaries(lazy[lazy["row"] > 250], frame[251:])


@pytest.mark.parametrize("remote", [False, True])
def test_collections(client, remote):
    frame, client = mixed_frame().drop(columns="day"), client if remote else None
    matrix, lazy = np.random.default_rng(0).integers(0, 3, (400, 5)), dd.from_pandas(frame, 7)
    chunked, labels = da.from_array(matrix, (90, 2)), matrix[::-1, 0]
    pairs = [
        (gx.Context(lazy, "fate", weights="n"), gx.Context(frame, "fate", weights="n")),
        (gx.Context(lazy[["k", "x"]], lazy["flag"]), gx.Context(frame[["k", "x"]], frame["flag"])),
        (
            gx.Context(chunked, da.from_array(labels, 33), weights=labels),
            gx.Context(matrix, labels, weights=labels),
        ),
        (
            gx.Context(chunked[chunked[:, 1] > 0], "v", names=list("vwxyz")),
            gx.Context(matrix[matrix[:, 1] > 0], "v", names=list("vwxyz")),
        ),
        (
            gx.Context(dd.from_pandas(frame.astype({"k": "category"}), 3), "flag"),
            gx.Context(frame.astype({"k": "category"}), "flag"),
        ),
        (gx.Context(chunked, frame["answer"]), gx.Context(matrix, frame["answer"])),
    ]
    for found, expected in pairs:
        assert counts_of(gx.partition(found, client=client)) == counts_of(expected)
        assert_same_moments(gx.moments(found, client=client), expected)
    assert gx.pca(matrix).transform(chunked) == pytest.approx(gx.pca(matrix).transform(matrix))


def test_a_worker_killed_midway(client, tmp_path):
    matrix, mark = np.random.default_rng(0).integers(0, 3, (1200, 4)), str(tmp_path / "killed")

    def once_fatal(chunk, block_id=None):
        if block_id[0] == 7 and not os.path.exists(mark):  # noqa: PTH110
            os.mkdir(mark)  # noqa: PTH102
            os._exit(1)
        return chunk

    chunked = da.from_array(matrix, (100, 4)).map_blocks(once_fatal, meta=matrix[:0])
    assert counts_of(gx.partition(gx.Context(chunked, "a0"), client=client)) == counts_of(
        gx.Context(matrix, "a0")
    )
    assert (tmp_path / "killed").exists()


def test_the_command(client, tmp_path):
    write_days(tmp_path, ".parquet")
    command = [sys.executable, "-m", "gpuctx", "analyze", tmp_path, "--decision", "fate", "--json"]
    remote, local = (
        json.loads(subprocess.check_output(command + more))
        for more in (["--scheduler", client.scheduler.address], [])
    )
    assert remote["evidence"] == local["evidence"] != []


def test_bad_input(client, tmp_path, monkeypatch):
    write_days(tmp_path, ".parquet")
    scanned = gx.scan(tmp_path)
    (tmp_path / "3.parquet").unlink()
    with pytest.raises(gx.InputError, match=r"3\.parquet: No such file"):
        gx.partition(scanned, client=client)
    with pytest.raises(gx.InputError, match=r"must be a distributed\.Client"):
        gx.partition(scanned, client="tcp://127.0.0.1:1")
    with pytest.raises(gx.InputError, match="has 3 values, but the table has 4 rows"):
        gx.Context(da.ones((4, 2)), np.arange(3))
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with (
            pytest.raises(gx.InputError, match="cannot reach a Dask scheduler"),
            cluster.connected(f"tcp://127.0.0.1:{unused.getsockname()[1]}"),
        ):
            pass


@pytest.mark.parametrize(
    "step",
    [
        lambda lazy: lazy.sort_values("n"),
        lambda lazy: lazy.repartition(partition_size="900B"),
        lambda lazy: lazy.assign(j=lazy["k"]).categorize(["k", "j"]),
        lambda lazy: lazy.nlargest(400, "n"),
    ],
)
def test_frames_whose_chunks_depend_on_their_columns(step):
    frame = pd.DataFrame({"k": ["a", "b", "b", "a", "a"] * 80, "n": np.arange(400) * 7 % 9})
    lazy = step(dd.from_pandas(frame.assign(d=frame["k"] == "a"), 8))
    for context in gx.Context(lazy, "d"), gx.Context(lazy[["k"]], lazy["d"]):
        assert sorted(gx.partition(context, "k").counts.tolist()) == [[0], [240]]
        assert context.shape[0] == 400


def test_an_ignored_column_is_never_computed():
    lazy = dd.from_pandas(pd.DataFrame({"z": [1, 2], "x": [3, 4], "d": [0, 1]}), 2)
    lazy["z"] = lazy["z"].map(lambda cell: 1 / 0, meta=("z", float))
    assert len(gx.partition(gx.Context(lazy, "d", ignore="z"))) == 2
