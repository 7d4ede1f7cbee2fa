"""Declaring and launching cupyx.jit kernels."""

import threading
import warnings
from collections.abc import Callable
from typing import Any

import cupy as cp
import numpy as np
from cupyx import jit

from gpuctx.backend import Array

THREADS = 256
RESIDENT_THREADS = 2**18  # about as many as a large GPU runs at once

_launching = threading.Lock()  # so that two threads do not both compile a kernel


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
    with _launching:
        function((-(-threads // THREADS),), (THREADS,), typed)


def column_lanes(rows: int, columns: int, row_step: int, column_step: int) -> tuple[int, int]:
    """Share a matrix among threads that each keep to one column and stride down it.

    Return the threads for each column, and whether neighbouring threads should take
    neighbouring columns (1) or rows (0) to read neighbouring memory.
    """
    return max(1, min(rows, RESIDENT_THREADS // columns)), int(row_step >= column_step)


@device_rawkernel
def lane_and_column(lanes: int, columns: int, by_row: int) -> Array:
    """Return this thread's share under `column_lanes`."""
    t = thread_index()
    return (t // columns if by_row else t % lanes), (t % columns if by_row else t // lanes)
