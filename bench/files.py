"""The rows about a real table, as a dataframe and as a file: R1, R2 and R3."""

import functools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gpuctx as gx
from bench import ours, tables
from bench.harness import Case, same_evidence

KEYS = ["carrier", "origin", "dest", "month", "hour"]
TEXT = KEYS[:3]
OTHERS = "day dep_time sched_dep_time dep_delay arr_delay flight tailnum air_time distance"


def _flights() -> Any:
    """Return the flights that arrived, twelve times over: 3,928,152 × 15."""
    import pandas as pd

    with tempfile.TemporaryDirectory() as folder:
        every = pd.read_csv(tables.flights_file(folder), usecols=[*KEYS, *OTHERS.split()])
    arrived = every[every["arr_delay"].notna()]
    return pd.concat([arrived.assign(late=arrived["arr_delay"] > 15)] * 12, ignore_index=True)


def _polars(lazy: Callable[[], Any]) -> list[Any]:
    import polars as pl

    query = lazy().group_by(KEYS).agg(pl.len(), pl.col("late").sum())
    counts = query.select(pl.col("len", "late").cast(pl.Float64)).collect()
    return ours.with_ratios(counts["len"].to_numpy(), counts["late"].to_numpy())


def _duckdb(relation: Callable[[], Any]) -> list[Any]:
    query = relation().aggregate("count(*)::double n, count_if(late)::double hits", ", ".join(KEYS))
    return ours.with_ratios(*query.fetchnumpy().values())


def _case(
    work: str, target: float, context: Callable[[], gx.Context], lazy: Any, relation: Any
) -> Case:
    peers = {
        "Polars": functools.partial(_polars, lazy),
        "DuckDB": functools.partial(_duckdb, relation),
    }
    return Case(
        f"evidence of flights, {work}", target, lambda: ours.ratios(context().select(KEYS)), peers,
        same_evidence, measures_memory=False,
    )  # fmt: skip


def frames() -> Iterator[Case]:
    """Each peer gets the frame in the form that suits it, made before its clock starts."""
    import duckdb
    import polars as pl

    flights = _flights()
    for kind, target in ("strings", 1.5), ("categoricals", 3):
        pandas = flights if kind == "strings" else flights.astype(dict.fromkeys(TEXT, "category"))
        polars, database = pl.from_pandas(pandas), duckdb.connect()
        database.from_df(pandas).create("flights")
        for library, frame in ("pandas", pandas), ("Polars", polars):
            context = functools.partial(gx.Context, frame, "late", backend="cpu")
            relation = functools.partial(database.table, "flights")
            yield _case(f"{library} {kind}", target, context, polars.lazy, relation)


def _files(name: str, target: float, path: str, scan: Any, relation: Any) -> Iterator[Case]:
    peers = functools.partial(scan, path), functools.partial(relation, path)
    yield _case(f"`scan` of {name}", target, lambda: gx.scan(path, "late", backend="cpu"), *peers)
    read = functools.partial(gx.read, path, "late", attributes=KEYS, backend="cpu")
    yield _case(f"`read` of {name}", target, read, *peers)


def parquet() -> Iterator[Case]:
    import duckdb
    import polars as pl

    with tempfile.TemporaryDirectory() as folder:
        _flights().to_parquet(path := str(Path(folder, "t.parquet")))
        yield from _files("Parquet", 1.1, path, pl.scan_parquet, duckdb.read_parquet)


def csv() -> Iterator[Case]:
    import duckdb
    import polars as pl

    with tempfile.TemporaryDirectory() as folder:
        pl.from_pandas(_flights()).write_csv(path := str(Path(folder, "t.csv")))
        yield from _files("CSV", 1, path, pl.scan_csv, duckdb.read_csv)


ROWS = {"R1": frames, "R2": parquet, "R3": csv}
