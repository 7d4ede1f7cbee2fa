"""What each function asks of a GPU, counted with the CPU in its place. Nothing is timed.

Each piece of work returns a call that fetches its results, so that they can be compared.
"""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gpuctx as gx
from bench import tables
from gpuctx.runtime.backend import gpu, to_hosts

ROWS = 200_000, 2_000_000
TABLES = {
    "12 floats": lambda rows: tables.floats(rows, 12),
    "20 small integers": lambda rows: tables.small_integers(rows, 20),
}
BUDGETS = {
    "evidence": (16, 4),
    "rules": (200, 40),
    "reduct": (400, 60),
    "classifier": (600, 100),
    "analyze": (2000, 250),
}
"""The most launches and waits."""
MOST_BYTES = 16 * 10**6  # copied to the host


def _evidence(context: gx.Context) -> Callable[[], Any]:
    table = gx.evidence(context)
    ratios = table["ls"], table["ln"]
    return lambda: to_hosts(*ratios)


def _rules(context: gx.Context) -> Callable[[], Any]:
    records = gx.rules(context, True).records()
    return lambda: records


def _reduct(context: gx.Context) -> Callable[[], Any]:
    names = gx.reduct(context)
    return lambda: names


def _classifier(context: gx.Context) -> Callable[[], Any]:
    model = gx.classifier(context)
    return lambda: (repr(model), model.cuts)


def _analyze(context: gx.Context) -> Callable[[], Any]:
    analysis = gx.analyze(context)
    report = repr(analysis).rpartition("Backend:")[0]
    return lambda: (report, json.loads(analysis.to_json()) | {"backend": None})


WORK = dict(zip(BUDGETS, (_evidence, _rules, _reduct, _classifier, _analyze), strict=True))


def table() -> Iterator[str]:
    """The stand-in must be there before CuPy is imported, so this takes a process of its own."""
    if not importlib.util.find_spec("cupy"):
        sys.exit("counting launches needs the extra cuda-check")
    tests = str(Path(__file__).parents[1] / "tests")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([tests, *sys.path])}
    command = [sys.executable, "-m", "cupy_on_cpu", __spec__.name]
    yield from subprocess.check_output(command, env=environment, text=True).splitlines()


def _line(name: str, work: str, context: Callable[[], gx.Context]) -> str:
    from cupy_on_cpu import runtime

    with runtime.observed() as calls, warnings.catch_warnings(action="ignore"):
        WORK[work](context())
    counts = f"{calls.launches:,} | {calls.waits:,} | {calls.bytes_to_host / 1e6:.1f}"
    return f"| `{work}` | {name} | {counts} | {' / '.join(f'{n:,}' for n in BUDGETS[work])} |"


def _lines() -> Iterator[str]:
    yield "| | table | launches | waits | MB to the host | budget |\n|---|---|--:|--:|--:|--:|"
    for work in WORK:
        for name, make in TABLES.items():
            for rows in ROWS:
                arrays = list(map(gpu().put, make(rows)))
                yield _line(f"{rows:,} × {name}", work, lambda own=arrays: gx.Context(*own))
    with tempfile.TemporaryDirectory() as folder:
        if path := tables.flights_file(folder):
            name = "nycflights13, from CSV"
            yield _line(name, "analyze", lambda: gx.read(path, "arr_delay", backend="cuda"))


if __name__ == "__main__":
    print(*_lines(), sep="\n")
