"""Timing the CPU against the GPU on the same table."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from gpuctx.bayes.evidence import evidence
from gpuctx.bayes.rules import rules
from gpuctx.benchmark.placing import resident
from gpuctx.context.context import Context, on_backend
from gpuctx.errors import InputError
from gpuctx.linear.pca import pca
from gpuctx.roughsets.greedy import reduct
from gpuctx.runtime import backend
from gpuctx.runtime.backend import HOST, Array, Place, to_host
from gpuctx.summaries.counts.partition import partition

GENERATED_CLASSES = 100_000
LADDER = 4_000, 40_000, 400_000, 4_000_000

Contexts: TypeAlias = tuple[Context, Context | None, Context | None]
"""One table: for the CPU, for the GPU from the host, and already on the GPU."""


@dataclass(frozen=True)
class Timing:
    seconds: float  # the median
    start_up: float  # what the first run took beyond that, to import and compile


@dataclass(frozen=True)
class Comparison:
    """One task on one table. The GPU's timings are None where there is none."""

    task: str
    rows: int
    cpu: Timing
    gpu: Timing | None = None  # from the host, the transfer included
    resident: Timing | None = None  # with the data already on the device
    agree: bool | None = None

    @property
    def timings(self) -> dict[str, Timing]:
        named = {"CPU": self.cpu, "GPU": self.gpu, "resident": self.resident}
        return {name: timing for name, timing in named.items() if timing is not None}

    def speedup(self, timing: Timing | None) -> float | None:
        return None if timing is None else self.cpu.seconds / timing.seconds


def _count(context: Context) -> Sequence[Array]:
    classes = partition(context)
    if not context.decisions:
        return classes.first_rows, classes.sizes
    table = evidence(classes)
    return [table[name] for name in ("first_row", "support", "hits", "ls", "ln")]


def _rules(context: Context) -> Sequence[Array]:
    table = rules(context, context.outcomes[0] if context.decisions else None)
    return [table[name] for name in ("support", "hits", "information")]


TASKS: dict[str, Callable[[Context], Sequence[Array]]] = {
    "classes, LS and LN": _count,
    "PCA": lambda context: [pca(context).variances],
    "reduct": lambda context: [np.isin(context.attributes, reduct(context))],
    "rules": _rules,
}


def random_table(rows: int, attributes: int, classes: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return a seeded bool matrix, drawn from so many patterns or from all, and a decision."""
    generator = np.random.default_rng(0)
    matrix = generator.integers(0, 2, (classes or rows, attributes), dtype=np.bool_)
    if classes:
        matrix = matrix.take(generator.integers(0, classes, rows, dtype=np.int32), axis=0)
    return matrix, generator.random(rows, np.float32) < 0.3


def generated_contexts(rows: int, attributes: int, device: Place | None) -> Contexts:
    """Return a table whose first few attributes decide, held for each way of working on it."""
    matrix, _ = random_table(rows, attributes, min(rows, GENERATED_CLASSES))
    table = matrix, matrix[:, :5].sum(axis=1) > min(attributes, 5) // 2
    if device is None:
        return Context(*table, backend="cpu"), None, None
    in_place = Context(*map(device.put, table), backend="cuda")
    return Context(*table, backend="cpu"), Context(*table, backend="cuda"), in_place


def contexts_of(on_cpu: Context, device: Place | None) -> Contexts:
    """Return the user's own table, held for each way of working on it."""
    if device is None:
        return on_cpu, None, None
    return on_cpu, on_backend(on_cpu, "cuda"), resident(on_cpu, device)


def measured(run: Callable[[], Any], place: Place, repeats: int) -> tuple[Timing, Any]:
    """Time a first run, which compiles, and then some more. Return the first one's result too."""
    results, seconds = [], []
    for _ in range(repeats + 1):
        place.synchronize()
        start = time.perf_counter()
        results.append(run())
        place.synchronize()
        seconds.append(time.perf_counter() - start)
        del results[1:]
    median = statistics.median(seconds[1:])
    return Timing(median, max(0.0, seconds[0] - median)), results[0]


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


def compare(contexts: Contexts, repeats: int) -> Iterator[Comparison | str]:
    """Time each task on contexts that hold the same table, or say why it cannot be done."""
    on_cpu = contexts[0]

    def measure(task: Callable[[Context], Sequence[Array]], context: Context | None) -> Any:
        if context is None:
            return None, None
        return measured(
            lambda: task(context), HOST if context is on_cpu else backend.gpu(), repeats
        )

    for name, task in TASKS.items():
        try:
            (cpu, expected), (gpu, moved), (in_place, stayed) = (measure(task, c) for c in contexts)
        except InputError as error:
            yield f"Not timed, {name}: {error}."
            continue
        checks = [agree(expected, found) for found in (moved, stayed) if found is not None]
        yield Comparison(name, on_cpu.shape[0], cpu, gpu, in_place, all(checks) if checks else None)
