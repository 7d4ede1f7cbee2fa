"""The CPU rows."""

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import gpuctx as gx
from bench import files, ours, real
from bench.harness import Case, one_read, same_evidence, same_variances
from bench.tables import PUBLIC_DATA
from gpuctx.benchmark import random_table

MUSHROOMS = PUBLIC_DATA / "tables/mushrooms.csv"
SKROUGH = Path(os.environ.get("SKROUGH", ".venv-skrough/bin/python"))


def _packed(matrix: np.ndarray, decision: np.ndarray) -> dict[str, np.ndarray]:
    words = np.packbits(matrix.reshape(-1)).view(np.uint64).reshape(len(matrix), -1)
    return {f"w{j}": words[:, j] for j in range(words.shape[1])} | {"d": decision.view(np.uint8)}


def _polars(matrix: np.ndarray, decision: np.ndarray) -> list[Any]:
    import polars as pl

    frame = pl.DataFrame(_packed(matrix, decision))
    query = frame.lazy().group_by(frame.columns[:-1]).agg(pl.len(), pl.col("d").sum())
    counts = query.select(pl.col("len", "d").cast(pl.Float64)).collect()
    return ours.with_ratios(counts["len"].to_numpy(), counts["d"].to_numpy())


def _duckdb(matrix: np.ndarray, decision: np.ndarray) -> list[Any]:
    import duckdb

    table = pa.table(_packed(matrix, decision))
    keys = ", ".join(table.column_names[:-1])
    query = duckdb.from_arrow(table).aggregate("count(*)::double n, sum(d)::double hits", keys)
    return ours.with_ratios(*query.fetchnumpy().values())


def counting() -> Iterator[Case]:
    for shape in (10**7, 64, 100), (10**7, 64, 10**5), (10**7, 64, None), (4 * 10**6, 256, 10**5):
        table = random_table(*shape)
        yield Case(
            ours.describe(*shape),
            2,
            functools.partial(ours.evidence, *table, "cpu"),
            {
                "packbits, Polars": functools.partial(_polars, *table),
                "packbits, DuckDB": functools.partial(_duckdb, *table),
            },
            same_evidence,
            limit=one_read(*table),
        )


def binary_pca() -> Iterator[Case]:
    from sklearn.decomposition import PCA

    matrix, _ = random_table(2**21, 256, None)
    floats = matrix.astype(np.float32)
    yield Case(
        "PCA, 2,097,152 × 256 bool",
        6,
        lambda: ours.variances(matrix, "cpu", standardize=False),
        {"scikit-learn, float32": lambda: PCA().fit(floats).explained_variance_},
        same_variances(1e-3),
        limit=one_read(matrix),
    )


def standardised_pca() -> Iterator[Case]:
    matrix = np.random.default_rng(0).normal(100, np.arange(1, 129), (2 * 10**6, 128))
    yield Case(
        "standardised PCA, 2,000,000 × 128 float64",
        1.5,
        lambda: ours.variances(matrix, "cpu", standardize=True),
        {"corrcoef, eigh": lambda: np.linalg.eigh(np.corrcoef(matrix.T))[0][::-1]},
        same_variances(1e-10),
        limit=lambda: matrix.T @ matrix,
    )


@contextlib.contextmanager
def _scikit_rough(matrix: np.ndarray, decision: np.ndarray) -> Iterator[Callable[[], list[int]]]:
    """Yield a call to scikit-rough, which holds the table in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(table := Path(folder, "table.npz"), matrix=matrix, decision=decision.astype(int))
        command = [str(SKROUGH), str(Path(__file__).with_name("skrough_peer.py")), str(table)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:

            def call() -> list[int]:
                peer.stdin.write(b"\n")
                peer.stdin.flush()
                return sorted(map(int, peer.stdout.readline().split()))

            yield call


def reduct() -> Iterator[Case]:
    if not SKROUGH.exists():
        print(f"C7 needs a Python with scikit-rough: set SKROUGH, now {SKROUGH}", file=sys.stderr)
        return
    generator = np.random.default_rng(0)
    matrix = generator.integers(0, 4, (10**6, 40))
    decisions = {
        "five decide": ours.decision_of(matrix),
        "random decision": generator.random(len(matrix)) < 0.5,
    }
    for kind, decision in decisions.items():

        def check(*reducts: list[int], decision: np.ndarray = decision) -> None:
            for columns in reducts:  # greedy searches may differ, but each must lose nothing
                assert gx.dependency(gx.Context(matrix[:, columns], decision)) == 1

        with _scikit_rough(matrix, decision) as peer:
            yield Case(
                f"one reduct, 1,000,000 × 40 int64 of four levels, {kind}",
                20,
                functools.partial(ours.reduct, matrix, decision, "cpu"),
                {"scikit-rough": peer},
                check,
                peer_repeats=5,
                limit=one_read(matrix),
            )


def _four_levels(rows: int) -> tuple[Any, np.ndarray]:
    """Return a frame of 20 nominal attributes, and a decision that half of them bear on."""
    import pandas as pd

    generator = np.random.default_rng(0)
    codes, effects = generator.integers(0, 4, (20, rows)), generator.normal(0, 0.4, (10, 4))
    odds = np.take_along_axis(effects, codes[:10], axis=1).sum(axis=0) + (codes[0] == codes[15]) - 1
    columns = {f"a{j}": pd.Categorical.from_codes(c, list("wxyz")) for j, c in enumerate(codes)}
    return pd.DataFrame(columns), generator.logistic(size=rows) < odds


def rules() -> Iterator[Case]:
    try:
        import pysubgroup as ps
    except ImportError:
        print("C8 needs pysubgroup: pip install --no-deps pysubgroup", file=sys.stderr)
        return
    frame, decision = _four_levels(10**5)
    with_decision = frame.assign(d=decision)

    def peer() -> Any:
        selectors = ps.create_selectors(frame)
        task = ps.SubgroupDiscoveryTask(
            with_decision, ps.BinaryTarget("d", True), selectors, ps.WRAccQF(), 100, depth=3
        )
        return ps.DFS().execute(task).results

    def found() -> dict[str, Any]:
        table = gx.rules(gx.Context(frame, decision, backend="cpu"), True)
        return {name: table[name] for name in ("condition", "support", "hits", "ls", "q_value")}

    def check(table: dict[str, Any], theirs: Any) -> None:
        """The scores differ, so compare the counts of the rules that both find."""
        counts = {
            frozenset(f"{s.attribute_name} = {s.attribute_value}" for s in rule.selectors): tuple(
                size
            )
            for _, rule, size in theirs
        }
        rows = zip(table["condition"], table["support"], table["hits"], strict=True)
        own = {frozenset(text.split(" & ")): tuple(size) for text, *size in rows}
        both = own.keys() & counts.keys()
        assert len(both) >= 20 and all(own[rule] == counts[rule] for rule in both)

    yield Case(
        "top 100 rules up to length 3, 100,000 × 20 categorical",
        50,
        found,
        {"pysubgroup's DFS": peer},
        check,
        peer_repeats=5,
    )


def classifier() -> Iterator[Case]:
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import log_loss

    frame, decision = _four_levels(11 * 10**5)
    known, labels, new = frame[: 10**6], decision[: 10**6], frame[10**6 :]

    def check(*models: Any) -> None:
        """The models differ, so show how well each predicts new rows."""
        losses = [log_loss(decision[10**6 :], m.predict_proba(new)[:, -1]) for m in models]
        prior = log_loss(decision[10**6 :], np.full(len(new), labels.mean()))
        print(
            f"C9 log-loss: gpuctx {losses[0]:.3f}, peer {losses[1]:.3f}, prior {prior:.3f}",
            file=sys.stderr,
        )
        assert max(losses) < prior

    yield Case(
        "fitting the classifier, 1,000,000 × 20 categorical",
        2,
        lambda: gx.classifier(gx.Context(known, labels, backend="cpu")),
        {"gradient boosting": lambda: HistGradientBoostingClassifier().fit(known, labels)},
        check,
        peer_repeats=5,
    )


def whole_process() -> Iterator[Case]:
    if not MUSHROOMS.exists():
        print(f"C10 needs {MUSHROOMS}; see docs/public-data.md", file=sys.stderr)
        return

    def python(*arguments: str) -> str:
        with tempfile.TemporaryDirectory() as empty:  # so that every run is a first run
            environment = os.environ | {"NUMBA_CACHE_DIR": empty}
            return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)

    def check(report: str, _: str) -> None:
        assert "odor = f" in report

    yield Case(
        "`gpuctx analyze` on the mushroom table, whole process, no compiled cache",
        1,
        lambda: python("-m", "gpuctx", "analyze", str(MUSHROOMS), "--decision", "type"),
        {"importing pandas, sklearn": lambda: python("-c", "import pandas, sklearn.decomposition")},
        check,
        measures_memory=False,
    )


ROWS = {
    **files.ROWS,
    **real.ROWS,
    "C1": counting,
    "C5": binary_pca,
    "C6": standardised_pca,
    "C7": reduct,
    "C8": rules,
    "C9": classifier,
    "C10": whole_process,
}
