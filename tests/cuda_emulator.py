"""Runs the CUDA kernels with no GPU: each launch is compiled to PTX, then run in Python on NumPy.

Threads run one after another in a shuffled order. That finds type errors, wrong logic and reliance
on order, but not races. It uses CuPy's private compiler, so it belongs in the tests alone.
"""

import functools
import random
import types
from pathlib import Path

import cupy
import numpy as np
import nvidia
from cupy.cuda.compiler import _NVRTCProgram
from cupyx.jit import _compile, _cuda_typerules, _cuda_types
from cupyx.jit._interface import _JitRawKernel

from gpuctx.kernels.cuda import counting, grouping, launch, packing, products

MODULES = counting, grouping, launch, packing, products
HEADERS = Path(cupy.__file__).parent / "_core/include"
INCLUDES = [
    HEADERS,
    *(HEADERS / "cupy/_cccl").glob("*/"),
    *(folder for root in nvidia.__path__ for folder in Path(root).glob("*/include")),
]
OPTIONS = "--std=c++17", "-default-device", "-DCUPY_JIT_MODE", "-arch=compute_80"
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


def _atomic(change):
    def apply(array, index, *operands):
        old = array[index]
        array[index] = change(old, *operands)
        return old

    return apply


_jit = types.SimpleNamespace(
    blockIdx=types.SimpleNamespace(),
    threadIdx=types.SimpleNamespace(),
    atomic_add=_atomic(lambda old, value: old + value),
    atomic_min=_atomic(min),
    atomic_cas=_atomic(lambda old, expected, value: value if old == expected else old),
)


@functools.cache
def _in_python(kernel):
    function, scope = kernel._func, {**kernel._func.__globals__, "cp": np, "jit": _jit}
    for name in function.__code__.co_names:
        if isinstance(scope.get(name), _JitRawKernel):
            scope[name] = _in_python(scope[name])
    return types.FunctionType(function.__code__, scope)


def _run(kernel, grid, block, arguments):
    assert to_ptx(kernel, tuple(map(_cuda_type, arguments)))
    launched.add(kernel)
    threads = list(range(grid[0] * block[0]))
    random.Random(0).shuffle(threads)
    with np.errstate(over="ignore"):
        for thread in threads:
            _jit.blockIdx.x, _jit.threadIdx.x = map(np.uint32, divmod(thread, block[0]))
            _in_python(kernel)(*arguments)


class _NumpyForCupy(types.ModuleType):
    """NumPy, but with the scalar types and functions that CuPy's compiler knows."""

    def __getattr__(self, name):
        return cupy.floor if name == "floor" else getattr(np, name)


def emulate(monkeypatch):
    """Make the CUDA kernels take and return NumPy arrays."""
    monkeypatch.setattr(_JitRawKernel, "__call__", _run)
    for module in MODULES:
        monkeypatch.setattr(module, "cp", _NumpyForCupy("cp"))
    monkeypatch.setattr(launch, "RESIDENT_THREADS", 64)
    monkeypatch.setattr(packing, "address", lambda array: array.ctypes.data)
    monkeypatch.setattr(products, "half_gram", lambda x: x.T.astype("f4") @ x.astype("f4"))
