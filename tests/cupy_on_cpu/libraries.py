"""NumPy in the place of cuBLAS, cuSOLVER, cuFFT and Thrust, which are built for a real GPU."""

import ctypes
import math
import sys
import types

import numpy as np

from cupy_on_cpu import runtime

CUDA_TYPES = {0: np.float32, 1: np.float64, 2: np.float16}
CUBLAS_CONSTANTS = {
    "CUBLAS_OP_N": 0,
    "CUBLAS_OP_T": 1,
    "CUBLAS_COMPUTE_32F": 68,
    "CUBLAS_COMPUTE_32F_PEDANTIC": 69,
    "CUBLAS_COMPUTE_64F": 70,
    "CUBLAS_COMPUTE_64F_PEDANTIC": 71,
    "CUBLAS_COMPUTE_32F_FAST_TF32": 77,
    "CUBLAS_GEMM_DEFAULT": -1,
    "CUBLAS_GEMM_DEFAULT_TENSOR_OP": 99,
}


def install():
    _add_library(
        "cublas", create=lambda: 1, destroy=lambda handle: None, gemmEx=_gemm,
        sgeam=_geam(np.float32), dgeam=_geam(np.float64), **CUBLAS_CONSTANTS,
    )  # fmt: skip
    _add_library("cusolver")

    import cupy
    from cupy.cuda import thrust

    thrust.sort, thrust.argsort = _sort, _argsort
    for package, names in ("linalg", ("eigh", "qr")), ("fft", ("rfft", "irfft")):
        for name in names:
            setattr(getattr(cupy, package), name, _by_numpy(getattr(getattr(np, package), name)))


def _add_library(name, **members):
    from cupy_backends.cuda import libs

    module = types.ModuleType(f"{libs.__name__}.{name}")
    vars(module).update(members)
    sys.modules[module.__name__] = module
    setattr(libs, name, module)


def _array(address, shape, dtype):
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape)


def _matrix(address, transposed, rows, columns, leading, dtype):
    """Return an operand of cuBLAS, which stores matrices column by column."""
    if transposed:
        return _matrix(address, False, columns, rows, leading, dtype).T
    assert leading >= max(1, rows), "CUBLAS_STATUS_INVALID_VALUE"
    cells = _array(address, [leading * (columns - 1) + rows], dtype)
    strides = cells.itemsize, cells.itemsize * leading
    return np.lib.stride_tricks.as_strided(cells, (rows, columns), strides)


def _gemm(
    handle, a_transposed, b_transposed, m, n, k, alpha, a, a_type, a_leading, b, b_type, b_leading,
    beta, c, c_type, c_leading, compute_type, algorithm,
):  # fmt: skip
    """CuPy and gpuctx always pass an alpha of 1 and a beta of 0."""
    runtime.report("launch", "gemm")
    left = _matrix(a, a_transposed, m, k, a_leading, CUDA_TYPES[a_type])
    right = _matrix(b, b_transposed, k, n, b_leading, CUDA_TYPES[b_type])
    product = _matrix(c, False, m, n, c_leading, CUDA_TYPES[c_type])
    with np.errstate(all="ignore"):
        product[...] = left.astype(product.dtype) @ right.astype(product.dtype)


def _geam(dtype):
    """CuPy uses it only to transpose."""

    def geam(handle, transposed, _, m, n, alpha, a, a_leading, beta, b, b_leading, c, c_leading):
        runtime.report("launch", "geam")
        source = _matrix(a, transposed, m, n, a_leading, dtype)
        _matrix(c, False, m, n, c_leading, dtype)[...] = source

    return geam


def _as_thrust_does(scratch_bytes):
    """Thrust takes its scratch memory from CuPy's pool, and waits for its own kernels."""
    import cupy

    runtime.report("launch", "sort")
    runtime.report("wait", "sort")
    try:
        cupy.cuda.alloc(scratch_bytes)
    except MemoryError:
        raise MemoryError("std::bad_alloc") from None


def _sort(dtype, address, keys, shape, descending=False):
    assert not descending
    values = _array(address, shape, dtype)
    _as_thrust_does(values.nbytes)
    values.sort()


def _argsort(dtype, indices, address, keys, shape, descending=False):
    assert not descending
    values = _array(address, shape, dtype)
    _as_thrust_does(values.nbytes + 8 * values.size)
    _array(indices, shape, np.int64)[...] = values.argsort(kind="stable")


def _by_numpy(function):
    def replacement(array, *arguments, **options):
        import cupy

        assert isinstance(array, cupy.ndarray)
        with runtime.unobserved():
            found = function(array.get(), *arguments, **options)
        runtime.report("launch", function.__name__)
        runtime.report("wait", function.__name__)
        if isinstance(found, tuple):
            return tuple(cupy.asarray(np.asfortranarray(part)) for part in found)
        return cupy.asarray(found)

    return replacement
