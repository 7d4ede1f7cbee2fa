"""Building with g++, into a cache that several processes may share."""

import fcntl
import functools
import hashlib
import importlib.util
import os
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

SOURCES = Path(__file__).parent
CACHE = Path(os.environ.get("CUPY_ON_CPU_CACHE", SOURCES.parents[1] / "build" / "cupy-on-cpu"))
KERNEL_FLAGS = (
    "-std=c++17", "-O1", "-fPIC", "-w", "-fpermissive", "-fwrapv", "-fno-strict-aliasing",
    "-fno-exceptions", "-fsigned-char",
)  # fmt: skip
JIT_FLAG = "-DCUPY_JIT_MODE"
CUPY_HEADERS = "complex.cuh", "carray.cuh", "atomics.cuh", "math_constants.h"
INDEXING = "const T& operator[](ptrdiff_t idx) const {"
CHECKED_INDEXING = f"""{INDEXING}
#ifdef CUPY_JIT_MODE
    check_index(data_, idx, size_);
#endif
"""


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def gxx(*arguments, source=None):
    done = subprocess.run(["g++", *arguments], input=source, text=True, capture_output=True)
    if done.returncode:
        raise SystemError(f"g++ failed:\n{done.stderr[:4000]}")


@functools.cache
def folder():
    """Return the folder with the runtime and the headers, built afresh if a source has changed."""
    sources = sorted([*SOURCES.glob("*.h"), *SOURCES.glob("*.cpp"), Path(__file__)])
    path = CACHE / digest(metadata.version("cupy-cuda13x") + "".join(map(Path.read_text, sources)))
    path.mkdir(parents=True, exist_ok=True)
    with (path / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (path / "runtime.so").exists():
            _prepare_headers(path)
            # The fortified longjmp refuses to jump to another stack, as threads.cpp does.
            flags = "-std=c++17", "-O2", "-Wall", "-fPIC", "-shared", "-U_FORTIFY_SOURCE"
            gxx(*flags, *SOURCES.glob("*.cpp"), "-o", path / "runtime.so", "-ldl", "-pthread")
    return path


def _prepare_headers(path):
    """Copy CuPy's headers, make the project's kernels check their indices, and precompile."""
    cupy = Path(importlib.util.find_spec("cupy").origin).parent / "_core/include/cupy"
    shutil.copytree(cupy, path / "cupy", ignore=shutil.ignore_patterns("_*"), dirs_exist_ok=True)
    for header in SOURCES.glob("*.h"):
        shutil.copy(header, path)
    (path / "cupy/complex/namespace.h").write_text(
        "#define THRUST_NAMESPACE_BEGIN namespace thrust {\n#define THRUST_NAMESPACE_END }\n"
    )
    arrays = (path / "cupy/carray.cuh").read_text()
    assert INDEXING in arrays
    (path / "cupy/carray.cuh").write_text(arrays.replace(INDEXING, CHECKED_INDEXING, 1))
    includes = "".join(f"#include <cupy/{name}>\n" for name in CUPY_HEADERS)
    for name, flags in ("jit.h", [JIT_FLAG]), ("plain.h", []):
        (path / name).write_text(f'#include "device.h"\n{includes}')
        gxx(*KERNEL_FLAGS, *flags, f"-I{path}", "-xc++-header", path / name)
