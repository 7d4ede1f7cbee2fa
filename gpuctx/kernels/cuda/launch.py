"""Declaring and launching cupyx.jit kernels."""

import contextlib
import functools
import os
import threading
import warnings
from collections.abc import Callable
from typing import Any

import cupy as cp
import numpy as np
from cupyx import jit

from gpuctx.runtime.backend import Array
from gpuctx.runtime.progress import waiting

THREADS = 256
RESIDENT_THREADS = 2**18  # about as many as a large GPU runs at once
COMPILING = "Compiling GPU kernels, which are kept for next time"

_launching = threading.Lock()  # so that two threads do not both compile a kernel
_launched: set[Any] = set()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_launching.acquire,
        after_in_parent=_launching.release,
        after_in_child=_launching.release,
    )


def rawkernel(function: Callable[..., Any], device: bool = False) -> Any:
    """Declare a kernel. CuPy warns of any decorator whose name lacks `rawkernel`."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental", FutureWarning)
        return jit.rawkernel(device=device)(function)


def device_rawkernel(function: Callable[..., Any]) -> Any:
    return rawkernel(function, device=True)


@device_rawkernel
def thread_index() -> Array:
    # jit.grid(1) is uint32 and wraps on large arrays.
    return cp.int64(jit.blockIdx.x) * jit.blockDim.x + jit.threadIdx.x


def launch(function: Any, threads: int, *arguments: Any) -> None:
    """Run a kernel on at least so many threads. Python integers are passed as int64."""
    typed = tuple(np.int64(value) if type(value) is int else value for value in arguments)
    if threads:
        _run(function, (-(-threads // THREADS),), (THREADS,), typed)


@functools.cache
def fused(function: Callable[..., Array]) -> Callable[..., Array]:
    return functools.partial(_run, cp.fuse(function))


def _run(kernel: Any, *arguments: Any) -> Any:
    with _launching, contextlib.nullcontext() if kernel in _launched else waiting(COMPILING):
        _launched.add(kernel)
        return kernel(*arguments)


def flat(array: Array) -> Array:
    """Return an array on the device, in the one form that kernels are compiled for."""
    return cp.ascontiguousarray(cp.asarray(array)).reshape(-1)


def column_lanes(rows: int, columns: int) -> int:
    """Return how many threads to give each column of a matrix, to stride down it."""
    return max(1, min(rows, RESIDENT_THREADS // columns))


@device_rawkernel
def lane_and_column(lanes: int, columns: int, by_row: int) -> Array:
    """Return this thread's share. Neighbours take neighbouring columns, or else rows."""
    t = thread_index()
    return (t // columns if by_row else t % lanes), (t % columns if by_row else t // lanes)
