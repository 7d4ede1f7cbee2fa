"""Runs the CUDA kernels with no GPU: each launch is compiled to PTX, then run in Python on NumPy.

Threads start in a shuffled order. That finds type errors, wrong logic and reliance on order, but
not races. It uses CuPy's private compiler, so it belongs in the tests alone.
"""

import functools
import random
import threading
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cupy
import numpy as np
import nvidia
import pytest
from cupy.cuda.compiler import _NVRTCProgram
from cupyx.jit import _compile, _cuda_typerules, _cuda_types
from cupyx.jit._interface import _JitRawKernel

from gpuctx.kernels.cuda import counting, covering, entropy, grouping, launch, packing, products

MODULES = counting, covering, entropy, grouping, launch, packing, products
HEADERS = Path(cupy.__file__).parent / "_core/include"
INCLUDES = [
    HEADERS,
    *(HEADERS / "cupy/_cccl").glob("*/"),
    *(folder for root in nvidia.__path__ for folder in Path(root).glob("*/include")),
]
OPTIONS = "--std=c++17", "-default-device", "-DCUPY_JIT_MODE", "-ftz=true", "-arch=compute_80"
PREAMBLE = '#include "cupy/carray.cuh"\n#include "cupy/atomics.cuh"\n'

launched = set()


def kernels():
    """Return every kernel that can be launched."""
    found = (value for module in MODULES for value in vars(module).values())
    return {value for value in found if isinstance(value, _JitRawKernel) and not value._device}


@functools.cache
def to_ptx(kernel, argument_types):
    attributes = ['extern "C"', "__global__"]
    code = _compile.transpile(
        kernel._func, attributes, "cuda", argument_types, _cuda_types.void
    ).code
    return _NVRTCProgram(PREAMBLE + code).compile((*OPTIONS, *(f"-I{path}" for path in INCLUDES)))


def _cuda_type(value):
    if isinstance(value, np.ndarray):
        return _cuda_types.CArray(value.dtype, value.ndim, value.flags.c_contiguous, True)
    return _cuda_typerules.get_ctype_from_scalar("cuda", value)


class _Jit(threading.local):
    """Stands in for `cupyx.jit`, with one state for each Python thread."""

    lock = threading.Lock()

    def shared_memory(self, dtype, size):
        return self.shared.setdefault((dtype, size), np.full(size, 77, dtype))

    def syncthreads(self):
        self.barrier.wait()

    def _update(self, array, index, change):
        with self.lock:
            old = array[index]
            array[index] = change(old)
        return old

    def atomic_add(self, array, index, value):
        return self._update(array, index, lambda old: old + value)

    def atomic_min(self, array, index, value):
        return self._update(array, index, lambda old: min(old, value))

    def atomic_cas(self, array, index, expected, value):
        return self._update(array, index, lambda old: value if old == expected else old)


_jit = _Jit()


@functools.cache
def _in_python(kernel):
    function, scope = kernel._func, {**kernel._func.__globals__, "cp": np, "jit": _jit}
    for name in function.__code__.co_names:
        if isinstance(scope.get(name), _JitRawKernel):
            scope[name] = _in_python(scope[name])
    return types.FunctionType(function.__code__, scope)


def _run(kernel, grid, block, arguments):
    with pytest.MonkeyPatch.context() as compiling:
        for module in MODULES:
            compiling.setattr(module, "cp", cupy)
        assert to_ptx(kernel, tuple(map(_cuda_type, arguments)))
    launched.add(kernel)
    threads = list(range(grid[0] * block[0]))
    random.Random(0).shuffle(threads)
    blocks = [({}, threading.Barrier(block[0], timeout=60)) for _ in range(grid[0])]

    def run(thread):
        indices = *divmod(thread, block[0]), block[0], grid[0]
        axes = (types.SimpleNamespace(x=np.uint32(index)) for index in indices)
        _jit.blockIdx, _jit.threadIdx, _jit.blockDim, _jit.gridDim = axes
        _jit.shared, _jit.barrier = blocks[indices[0]]
        with np.errstate(over="ignore"):
            _in_python(kernel)(*arguments)

    together = "syncthreads" in kernel._func.__code__.co_names
    with ThreadPoolExecutor(len(threads)) as pool:
        list((pool.map if together else map)(run, threads))


def emulate(monkeypatch):
    """Make the CUDA kernels take and return NumPy arrays."""
    monkeypatch.setattr(_JitRawKernel, "__call__", _run)
    for module in MODULES:
        monkeypatch.setattr(module, "cp", np)
    monkeypatch.setattr(launch, "THREADS", 8)
    for module in launch, counting, covering:
        monkeypatch.setattr(module, "RESIDENT_THREADS", 64)
    monkeypatch.setattr(packing, "address", lambda array: array.ctypes.data)
    monkeypatch.setattr(products, "half_gram", lambda x: x.T.astype("f4") @ x.astype("f4"))
