"""The thread pool that blocks run on. Kernels are serial and release the GIL."""

import collections
import contextlib
import functools
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gpuctx.runtime.backend import Array

Item = TypeVar("Item")
Result = TypeVar("Result")

SLICE_CELLS = 2**16
WORKER = "gpuctx-worker"

# A container's CPU time and the period that it is for, under cgroups 2 and 1.
CPU_QUOTAS = (
    ["/sys/fs/cgroup/cpu.max"],
    ["/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"],
)


def cpu_threads() -> int:
    """Return how many threads CPU work uses: one for each core that this process may keep busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _cpu_quota() or sys.maxsize)


@functools.cache
def _cpu_quota() -> int | None:
    """Return the cores' worth of time that a container allows, rounded up."""
    for paths in CPU_QUOTAS:
        with contextlib.suppress(OSError, ValueError):  # such as a quota of "max"
            quota, period = map(int, " ".join(Path(path).read_text() for path in paths).split())
            return math.ceil(quota / period) if quota > 0 else None
    return None


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cpu_threads(), thread_name_prefix=WORKER)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Yield `function(item)` in order, with few enough in hand that memory stays bounded."""
    # A worker that waited for the pool could wait for ever.
    if threads == 1 or threading.current_thread().name.startswith(WORKER):
        yield from map(function, items)
        return
    running: collections.deque[Future[Result]] = collections.deque()
    with _serial_blas:  # the workers already fill every core
        try:
            for item in items:
                running.append(_pool().submit(function, item))
                if len(running) >= 2 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            # Those under way are waited for, so that their memory is free for what comes next.
            wait([future for future in running if not future.cancel()])


def by_slices(formula: Callable[[slice], Array], matrix: Array) -> Array:
    """Return a formula's value for each cell of a matrix, given a formula for a slice of its rows.

    On the host, slices keep the temporary arrays in cache, and use every core.
    """
    rows, width = matrix.shape
    if not isinstance(matrix, np.ndarray) or rows * width <= 4 * SLICE_CELLS:
        return formula(slice(0, rows))
    step, threads = SLICE_CELLS // width + 1, min(cpu_threads(), 4)  # more would queue for the GIL
    result = np.empty(rows * width, formula(slice(0, 1)).dtype)

    def fill(thread: int) -> None:
        for start in range(rows * thread // threads, rows * (thread + 1) // threads, step):
            stop = min(start + step, rows * (thread + 1) // threads)
            result[start * width : stop * width] = formula(slice(start, stop))

    list(ordered_map(fill, range(threads), threads))
    return result


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread. The limit is process-wide, so the last user out lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limit = contextlib.ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.limit.enter_context(_blas().limit(limits=1))
            self.users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limit.close()


_serial_blas = _SerialBlas()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits no threads
