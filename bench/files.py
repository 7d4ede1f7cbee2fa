"""The rows about dataframes and files: C2, C3 and C4."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import gpuctx as gx
from bench import ours
from bench.harness import Case, same_evidence

WORDS = "alpha", "bravo", "charlie", "delta", "echo", "foxtrot"
KEYS = [f"c{column}" for column in range(12)]
SHAPE = "5,000,000 × 12, 10,000 classes"


def _frame() -> Any:
    import pandas as pd

    generator, rows = np.random.default_rng(0), 5 * 10**6
    patterns = generator.integers(0, len(WORDS), (len(KEYS), 10**4), np.int8)
    codes = patterns.take(generator.integers(0, 10**4, rows), axis=1)
    columns = {key: pd.Categorical.from_codes(c, WORDS) for key, c in zip(KEYS, codes, strict=True)}
    return pd.DataFrame(columns | {"d": generator.random(rows) < 0.3})


def _polars(lazy: Any) -> list[Any]:
    import polars as pl

    query = lazy().group_by(KEYS).agg(pl.len(), pl.col("d").sum())
    counts = query.select(pl.col("len", "d").cast(pl.Float64)).collect()
    return ours.with_ratios(counts["len"].to_numpy(), counts["d"].to_numpy())


def _duckdb(relation: Any) -> list[Any]:
    query = relation().aggregate("count(*)::double n, count_if(d)::double hits", ", ".join(KEYS))
    return ours.with_ratios(*query.fetchnumpy().values())


def _case(work: str, target: float, context: Any, lazy: Any, relation: Any) -> Case:
    peers = {
        "Polars": functools.partial(_polars, lazy),
        "DuckDB": functools.partial(_duckdb, relation),
    }
    return Case(
        f"evidence, {work}, {SHAPE}",
        target,
        lambda: ours.ratios(context()),
        peers,
        same_evidence,
        measures_memory=False,
    )


def frames() -> Iterator[Case]:
    """Each peer gets the frame in the form that suits it, made before its clock starts."""
    import duckdb
    import polars as pl

    pandas = _frame()
    polars = pl.from_pandas(pandas)
    for library, frame in ("pandas", pandas), ("Polars", polars):
        context = functools.partial(gx.Context, frame, "d", backend="cpu")
        yield _case(
            f"{library} categoricals", 3, context, polars.lazy, lambda: duckdb.from_df(pandas)
        )


def parquet() -> Iterator[Case]:
    import duckdb
    import polars as pl
    import pyarrow as pa
    import pyarrow.parquet as pq

    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(
            pa.table(_frame()), path := str(Path(folder, "t.parquet")), store_schema=False
        )
        readers = gx.read, pl.scan_parquet, duckdb.read_parquet
        arguments = (path, "d"), (path,), (path,)
        yield _case(
            "Parquet",
            1.5,
            *(functools.partial(r, *a) for r, a in zip(readers, arguments, strict=True)),
        )


def csv() -> Iterator[Case]:
    import duckdb
    import polars as pl

    with tempfile.TemporaryDirectory() as folder:
        pl.from_pandas(_frame()).write_csv(path := str(Path(folder, "t.csv")))
        yield _case(
            "CSV",
            1,
            lambda: gx.read(path, "d"),
            lambda: pl.scan_csv(path),
            lambda: duckdb.read_csv(path),
        )


ROWS = {"C2": frames, "C3": parquet, "C4": csv}
