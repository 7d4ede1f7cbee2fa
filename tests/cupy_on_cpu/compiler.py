"""Compiling CuPy's kernels for the CPU. The project's own must also compile for a real GPU."""

import os
import re
import threading

import cupy
from cupy._core import core
from cupy.cuda import compiler

from cupy_on_cpu import building

KERNEL = re.compile(r"__global__\s+void\s+(?:__launch_bounds__\([^)]*\)\s+)?(\w+)")
PRECOMPILED = re.compile(rf'#include [<"]cupy/({"|".join(building.CUPY_HEADERS)})[>"]')
DYNAMIC_SHARED_MEMORY = re.compile(r"extern __shared__ ([\w ]+)\[\]")
OLDEST_GPU = "75"  # that CUDA 13 supports


def install():
    compiler._compile_module_with_cache = _module


def _module(source, options=(), **_):
    is_jit = building.JIT_FLAG in options
    path = building.folder() / f"{building.digest(source)}.so"
    if not path.exists():
        if is_jit:
            for_a_gpu(source, options)
        _build(source, is_jit, path)
    module = cupy.cuda.function.Module()
    module.load(os.fsencode(path))
    return module


def for_a_gpu(source, options, architecture=OLDEST_GPU):
    """Compile with NVRTC as CuPy would: to PTX, and that to machine code."""
    options = core.add_cupy_include_dirs(core.add_runtime_include_dirs((*options, "-ftz=true")))
    return compiler.compile_using_nvrtc(source, options, architecture, cache_in_memory=True)[0]


def _build(source, is_jit, path):
    cooperates = bool(re.search("__sync|__shfl", source))
    entries = "".join(f"EXPORT_KERNEL({name}, {cooperates:d})\n" for name in KERNEL.findall(source))
    source = DYNAMIC_SHARED_MEMORY.sub(r"static \1[8192]", PRECOMPILED.sub("", source))
    header = building.folder() / ("jit.h" if is_jit else "plain.h")
    unfinished = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    building.gxx(
        *building.KERNEL_FLAGS, *([building.JIT_FLAG] if is_jit else []), f"-I{building.folder()}",
        "-include", header, "-shared", "-nostdlib", "-pipe", "-xc++", "-", "-o", unfinished,
        source=f"{source}\n{entries}",
    )  # fmt: skip
    unfinished.replace(path)
