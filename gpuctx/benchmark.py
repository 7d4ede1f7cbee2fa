"""Timing the CPU against the GPU on the same table."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuctx import backend
from gpuctx.backend import HOST, Array, Place, to_host
from gpuctx.bayes.evidence import evidence
from gpuctx.context.context import Context
from gpuctx.linear.pca import pca
from gpuctx.summaries.partition import partition
from gpuctx.text import grid, plural

GENERATED_CLASSES = 100_000


@dataclass(frozen=True)
class Comparison:
    """Median seconds for one task. The GPU's are None where there is none."""

    task: str
    cpu: float
    gpu: float | None = None  # from the host, the transfer included
    gpu_resident: float | None = None  # with the data already on the device
    agree: bool | None = None

    @property
    def speedup(self) -> float | None:
        return None if self.gpu is None else self.cpu / self.gpu

    @property
    def resident_speedup(self) -> float | None:
        return None if self.gpu_resident is None else self.cpu / self.gpu_resident


def _count(context: Context) -> Sequence[Array]:
    classes = partition(context)
    if not context.decisions:
        return classes.first_rows, classes.sizes
    table = evidence(classes)
    return [table[name] for name in ("first_row", "support", "hits", "ls", "ln")]


TASKS: dict[str, Callable[[Context], Sequence[Array]]] = {
    "classes, LS and LN": _count,
    "PCA": lambda context: [pca(context).variances],
}


def random_table(rows: int, attributes: int, classes: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return a seeded bool matrix, drawn from so many patterns or from all, and a decision."""
    generator = np.random.default_rng(0)
    matrix = generator.integers(0, 2, (classes or rows, attributes), dtype=np.bool_)
    if classes:
        matrix = matrix.take(generator.integers(0, classes, rows, dtype=np.int32), axis=0)
    return matrix, generator.random(rows, np.float32) < 0.3


def timed(run: Callable[[], Any], place: Place, repeats: int) -> tuple[float, Any]:
    """Return the median seconds of some runs, after one that compiles, and that one's result."""
    result, seconds = run(), []
    for _ in range(repeats):
        place.synchronize()
        start = time.perf_counter()
        run()
        place.synchronize()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def agree(first: Sequence[Array], second: Sequence[Array]) -> bool:
    """Whether integers are equal, and other numbers within 1e-10."""
    for ours, theirs in zip(map(to_host, first), map(to_host, second), strict=True):
        if ours.dtype.kind != "f" or ours.shape != theirs.shape:
            same = np.array_equal(ours, theirs)
        else:
            same = np.allclose(ours, theirs, rtol=1e-10, atol=1e-10, equal_nan=True)
        if not same:
            return False
    return True


def compare(
    on_cpu: Context, on_gpu: Context | None, resident: Context | None, repeats: int
) -> list[Comparison]:
    """Time each task on contexts that hold the same table."""

    def measure(task: Callable[[Context], Sequence[Array]], context: Context | None) -> Any:
        if context is None:
            return None, None
        place = HOST if context is on_cpu else backend.gpu()
        return timed(lambda: task(context), place, repeats)

    comparisons = []
    for name, task in TASKS.items():
        (cpu, expected), (gpu, moved), (in_place, stayed) = (
            measure(task, context) for context in (on_cpu, on_gpu, resident)
        )
        checks = [agree(expected, found) for found in (moved, stayed) if found is not None]
        comparisons.append(Comparison(name, cpu, gpu, in_place, all(checks) if checks else None))
    return comparisons


@dataclass(frozen=True, repr=False)
class Run:
    """The comparisons on one table. It prints as a report."""

    rows: int
    attributes: int
    repeats: int
    gpu_problem: str | None
    comparisons: Sequence[Comparison]

    def as_dict(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "attributes": self.attributes,
            "repeats": self.repeats,
            "cpu_threads": backend.cpu_threads(),
            "gpu": None if self.gpu_problem else backend.describe_gpu(),
            "gpu_problem": self.gpu_problem,
            "results": [
                {
                    "task": found.task,
                    "cpu_seconds": found.cpu,
                    "gpu_seconds": found.gpu,
                    "speedup": found.speedup,
                    "gpu_resident_seconds": found.gpu_resident,
                    "resident_speedup": found.resident_speedup,
                    "agree": found.agree,
                }
                for found in self.comparisons
            ],
        }

    def __repr__(self) -> str:
        rows = [_cells(found) for found in self.comparisons]
        size = f"{plural(self.rows, 'row')} x {plural(self.attributes, 'attribute')}"
        lines = [
            f"{size}; median of {plural(self.repeats, 'run')}, after one to warm up",
            f"CPU: {plural(backend.cpu_threads(), 'thread')}",
            f"No GPU: {self.gpu_problem}" if self.gpu_problem else f"GPU: {backend.describe_gpu()}",
            "",
            grid([name for name, _ in rows[0]], [[value for _, value in row] for row in rows]),
        ]
        if not self.gpu_problem:
            lines.append(
                "\nGPU times include the transfer; resident times start with data in place."
            )
        return "\n".join(lines)


def _cells(found: Comparison) -> list[tuple[str, object]]:
    cells: list[tuple[str, object]] = [("task", found.task), ("CPU ms", 1e3 * found.cpu)]
    for name, seconds in ("GPU ms", found.gpu), ("resident ms", found.gpu_resident):
        if seconds is not None:
            cells += [(name, 1e3 * seconds), ("speed-up", f"{found.cpu / seconds:.1f}x")]
    if found.agree is not None:
        cells.append(("agree", "yes" if found.agree else "NO"))
    return cells
