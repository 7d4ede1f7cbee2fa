"""Timing two ways to the same result."""

import contextlib
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuctx.benchmark import measured
from gpuctx.runtime.backend import HOST, Place, to_host
from gpuctx.runtime.threads import cpu_threads, ordered_map

REPEATS = 7


@dataclass(frozen=True)
class Case:
    """One input, with our way and the peers' ways from it to the finished numbers."""

    work: str
    target: float
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]]
    check: Callable[[Any, Any], None]
    place: Place = HOST
    measures_memory: bool = True
    peer_repeats: int = REPEATS
    limit: Callable[[], Any] | None = None  # the least that any way must do


HEADER = (
    "| | work | gpuctx, ms | best peer | peer, ms | ratio | target | over the limit | memory, "
    "MB |\n"
    "|---|---|--:|---|--:|--:|--:|--:|--:|"
)


def timed(run: Callable[[], Any], place: Place, repeats: int) -> tuple[float, Any]:
    timing, result = measured(run, place, repeats)
    return timing.seconds, result


def run(name: str, case: Case) -> str:
    """Return a row of the table, or fail if the results differ."""
    expected, seconds = case.ours(), {}
    for key, peer in case.peers.items():
        seconds[key], found = timed(peer, case.place, case.peer_repeats)
        case.check(expected, found)
    del expected, found
    best, ours = min(seconds, key=seconds.__getitem__), timed(case.ours, case.place, REPEATS)[0]
    ratio = seconds[best] / ours
    memory = f"{extra_memory(case) / 1e6:,.0f}" if case.measures_memory else ""
    distance = f"{ours / timed(case.limit, case.place, REPEATS)[0]:.1f}×" if case.limit else ""
    target = f"{case.target:g}×{'' if ratio >= case.target else ', missed'}"
    times = f"{1e3 * ours:,.1f} | {best} | {1e3 * seconds[best]:,.1f}"
    return f"| {name} | {case.work} | {times} | {ratio:.1f}× | {target} | {distance} | {memory} |"


def one_read(*arrays: Any) -> Callable[[], Any]:
    """Return a call that only looks at every byte of some arrays, on every core."""
    words = [
        a.reshape(-1, order="A").view(np.uint8)[: a.nbytes // 8 * 8].view(np.uint64) for a in arrays
    ]
    threads = cpu_threads() if isinstance(words[0], np.ndarray) else 1
    parts = [
        w[len(w) * t // threads : len(w) * (t + 1) // threads]
        for w in words
        for t in range(threads)
    ]
    return lambda: list(ordered_map(lambda part: part.max(), parts, threads))


def extra_memory(case: Case) -> int:
    """Return the most bytes that our way holds at once, beyond its input and with its result."""
    if not case.place.is_cuda:
        tracemalloc.start()
        with contextlib.ExitStack() as stack:
            stack.callback(tracemalloc.stop)
            case.ours()
            return tracemalloc.get_traced_memory()[1]
    import cupy

    pool = cupy.get_default_memory_pool()
    before = peak = pool.used_bytes()

    def allocate(size: int) -> Any:
        nonlocal peak
        memory = pool.malloc(size)
        peak = max(peak, pool.used_bytes())
        return memory

    cupy.cuda.set_allocator(allocate)
    try:
        case.ours()
    finally:
        cupy.cuda.set_allocator(pool.malloc)
    return peak - before


def on_host(array: Any) -> np.ndarray:
    return array.cpu().numpy() if hasattr(array, "cpu") else to_host(array)


def same_evidence(ours: Any, theirs: Any) -> None:
    """Compare support, hits, LS and LN. A peer may give its classes in any order."""

    def distinct(columns: Any) -> list[np.ndarray]:
        support, hits, *ratios = map(on_host, columns)
        cells = support.astype(np.int64) * 2**32 + hits
        pairs, counts = np.unique(cells, return_counts=True)
        where = np.zeros(len(pairs), np.int64)
        where[np.searchsorted(pairs, cells)] = np.arange(len(cells))
        return [pairs, counts, *(ratio[where] for ratio in ratios)]

    found, expected = distinct(ours), distinct(theirs)
    np.testing.assert_equal(found[:2], expected[:2])
    np.testing.assert_allclose(found[2:], expected[2:], rtol=1e-12)


def same_variances(tolerance: float) -> Callable[[Any, Any], None]:
    return lambda ours, theirs: np.testing.assert_allclose(
        on_host(ours), on_host(theirs), rtol=tolerance
    )
