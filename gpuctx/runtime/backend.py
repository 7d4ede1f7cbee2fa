"""Choosing NumPy or CuPy, and moving arrays between them."""

import contextlib
import functools
import gc
import importlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import array_api_compat
import numpy as np

from gpuctx.errors import InputError

Array: TypeAlias = Any
"""An array of any library that follows the array API standard."""

BACKENDS = ("auto", "cpu", "cuda")
INSTALL_CUDA = "install an NVIDIA driver, and the extra cuda12 or cuda13"

DLPACK_CUDA = 2, 13  # kDLCUDA and kDLCUDAManaged

# The size from which a host table repays the transfer, and from which it repays starting CUDA too.
GPU_PAYS_FROM = 2**29
STARTING_CUDA_PAYS_FROM = 2**34

QUEUED_BYTES = 2**21  # of an array that `to_hosts` pins memory for, which CuPy keeps for next time


@dataclass(frozen=True)
class Place:
    """An array library and one of its devices."""

    xp: Any
    device: Any

    @property
    def is_cuda(self) -> bool:
        return bool(self.xp.__name__.endswith("cupy"))

    def put(self, array: Array) -> Array:
        """Return the array in this place, copied only if it is somewhere else."""
        if place_of(array) == self:
            return array
        return self.xp.asarray(to_host(array), device=self.device)

    def put_all(self, *arrays: Array) -> list[Array]:
        """Do as `put` does for each. A GPU is waited for only once."""
        return to_hosts(*arrays) if self == HOST else list(map(self.put, arrays))

    def arange(self, stop: int) -> Array:
        return self.xp.arange(stop, dtype=self.xp.int64, device=self.device)

    def zeros(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        return self.xp.zeros(shape, dtype=dtype, device=self.device)

    @property
    def shares_stream(self) -> bool:
        """Whether other threads can take on this one's stream: not CUDA's per-thread default."""
        if not self.is_cuda:
            return True
        import cupy

        return bool(cupy.cuda.get_current_stream().ptr != cupy.cuda.Stream.ptds.ptr)

    def binding(self) -> Callable[[], contextlib.AbstractContextManager[Any]]:
        """Return a way for another thread to take on this one's CUDA device and stream."""
        if not self.is_cuda:
            return contextlib.nullcontext
        import cupy

        stream = cupy.cuda.get_current_stream()

        @contextlib.contextmanager
        def bound() -> Iterator[None]:
            with cupy.cuda.Device(self.device.id), stream:
                yield

        return bound

    def synchronize(self) -> None:
        if self.is_cuda:
            self.device.synchronize()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by name, since modules cannot be pickled."""
        return _named_place, (self.xp.__name__, self.device.id if self.is_cuda else self.device)


def _named_place(library: str, device: Any) -> Place:
    xp = importlib.import_module(library)
    return Place(xp, xp.cuda.Device(device) if library.endswith("cupy") else device)


HOST = Place(np, "cpu")


def is_array(value: object) -> bool:
    return hasattr(type(value), "__array_namespace__") or array_api_compat.is_cupy_array(value)


def adopted(value: Any) -> Any:
    """Return a DLPack tensor as a NumPy or CuPy array over the same memory; all else as it is."""
    kind = type(value)
    is_foreign = hasattr(kind, "__dlpack_device__") and not hasattr(kind, "__arrow_c_array__")
    if not is_foreign or (is_array(value) and not kind.__module__.startswith("jax")):
        return value
    tensor = value.detach() if hasattr(value, "detach") else value  # PyTorch exports no gradients
    try:
        if tensor.__dlpack_device__()[0] not in DLPACK_CUDA:
            return np.from_dlpack(tensor)
        return gpu().xp.from_dlpack(tensor)
    except (BufferError, RuntimeError, TypeError) as error:
        raise InputError(
            f"this {kind.__name__} cannot be shared ({_first_line(error)}); give a dense one of a "
            "type that NumPy has, on the CPU or a CUDA device, or a SciPy sparse matrix"
        ) from error


def place_of(array: Array) -> Place:
    if isinstance(array, np.ndarray | np.generic):
        return HOST
    return Place(array_api_compat.array_namespace(array), array.device)


def namespace(array: Array) -> Any:
    if type(array).__module__.startswith(
        "cupy."
    ):  # or what stands for an array in a fused function
        return importlib.import_module("array_api_compat.cupy")
    return place_of(array).xp


def numpy_type(array: Array) -> np.dtype:
    """Return the type that an array has on the host."""
    return array.dtype if isinstance(array.dtype, np.dtype) else to_host(array[:0, ...]).dtype


def to_host(array: Array) -> np.ndarray:
    if isinstance(array, np.ndarray | np.generic):
        return np.asarray(array)
    if array_api_compat.is_cupy_array(array):
        return np.asarray(array.get(order="A"))
    return np.from_dlpack(array, device="cpu")


def to_hosts(*arrays: Array) -> list[np.ndarray]:
    """Do as `to_host` does for each, but wait only once for the small ones of one GPU.

    A copy can be queued only into pinned memory. One into any other waits by itself.
    """
    small = [a for a in arrays if array_api_compat.is_cupy_array(a) and a.nbytes <= QUEUED_BYTES]
    if len(small) < 2 or any(array.device != small[0].device for array in small):
        return list(map(to_host, arrays))
    import cupy
    import cupyx

    pinned = {}
    with small[0].device:
        for array in small:
            order = "F" if array.flags.f_contiguous else "C"
            pinned[id(array)] = cupyx.empty_pinned(array.shape, array.dtype, order)
            if array.size:
                array.get(out=pinned[id(array)], blocking=False)
        cupy.cuda.get_current_stream().synchronize()
    return [np.array(pinned[id(a)]) if id(a) in pinned else to_host(a) for a in arrays]


def plain_bools(array: Array) -> Array:
    """Return a bool array whose bytes are 0 or 1, which a view of other data need not be."""
    return array.view(np.uint8) != 0 if hasattr(array, "view") else array


@functools.cache
def gpu_problem() -> str | None:
    """Return why CUDA cannot be used here, or None if it can."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            import cupy
    except Exception as error:  # a broken install fails in many ways
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return "CuPy is not installed"
        return f"CuPy cannot be imported ({_first_line(error)})"
    try:
        cupy.cuda.runtime.getDeviceCount()
        cupy.arange(2).get()  # this needs the compiler as well as the driver
    except Exception as error:
        return f"CuPy is installed but finds no working driver and GPU ({_first_line(error)})"
    try:
        from cupy.cuda import cublas, cusolver  # noqa: F401
    except (ImportError, OSError, RuntimeError) as error:
        return f"CuPy finds a GPU, but not the toolkit's libraries ({_first_line(error)})"
    return None


if hasattr(os, "register_at_fork"):  # a child cannot use CUDA once its parent has
    os.register_at_fork(after_in_child=gpu_problem.cache_clear)


def _first_line(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if any(map(str.isalpha, line))]
    return lines[0] if lines else type(error).__name__


def gpu() -> Place:
    """Return the current CUDA device, or say what to install."""
    if problem := gpu_problem():
        raise InputError(f"the cuda backend is unavailable: {problem}; {INSTALL_CUDA}")
    import cupy

    return place_of(cupy.empty(0))


def using_gpu(number: int | None) -> contextlib.AbstractContextManager[Any]:
    """Make a GPU the current one, counting round those that there are. With none, do nothing."""
    if number is not None:
        with contextlib.suppress(Exception), warnings.catch_warnings():  # see `gpu_problem`
            warnings.simplefilter("ignore")
            import cupy

            return cupy.cuda.Device(number % cupy.cuda.runtime.getDeviceCount())  # type: ignore[no-any-return]
    return contextlib.nullcontext()


def is_out_of_gpu_memory(error: Exception) -> bool:
    """CuPy's errors are told by their names, so that it need not be imported."""
    statuses = "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "STATUS_ALLOC_FAILED"
    is_thrusts = type(error) is MemoryError and "bad_alloc" in str(error) and "cupy" in sys.modules
    is_cupys = type(error).__name__ == "OutOfMemoryError"
    return is_cupys or is_thrusts or any(status in str(error) for status in statuses)


def release_gpu_memory() -> None:
    gc.collect()
    if not gpu_problem():
        import cupy

        cupy.get_default_memory_pool().free_all_blocks()


def describe_gpu() -> str:
    import cupy

    card = cupy.cuda.runtime.getDeviceProperties(gpu().device.id)
    memory = card["totalGlobalMem"] / 2**30
    return f"{card['name'].decode()}, {memory:.0f} GiB, CuPy {cupy.__version__}"


def requested_backend(backend: str) -> str:
    """Return the backend asked for, with GPUCTX_BACKEND in the place of `auto`."""
    origin = "backend"
    if backend == "auto" and os.environ.get("GPUCTX_BACKEND"):
        origin, backend = "GPUCTX_BACKEND", os.environ["GPUCTX_BACKEND"]
    if backend not in BACKENDS:
        raise InputError(f"unknown {origin} {backend!r}; choose from: {', '.join(BACKENDS)}")
    return backend


def working_place(backend: str, home: Place, size: float) -> Place:
    """Return where to compute on a table at `home`. Its size counts 1 for a bool, 8 for others."""
    backend = requested_backend(backend)
    if home.is_cuda:
        if backend == "cpu":
            return HOST
        if home != gpu():
            raise InputError(
                f"the data is on GPU {home.device.id}, which is not the current device; "
                f"work inside `with cupy.cuda.Device({home.device.id}):`"
            )
        return home
    threshold = GPU_PAYS_FROM if "cupy" in sys.modules else STARTING_CUDA_PAYS_FROM
    pays = backend == "auto" and home == HOST and size >= threshold
    return gpu() if backend == "cuda" or (pays and not gpu_problem()) else home
