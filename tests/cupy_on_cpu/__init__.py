"""Real CuPy on a CPU, so that the GPU tests run where there is no GPU.

`install()` must come before CuPy's first use. Three things are replaced:

- `runtime`: CUDA's runtime and driver, by functions on host memory that report each call;
- `compiler`: NVRTC, by g++, for every kernel, CuPy's own included;
- `libraries`: cuBLAS, cuSOLVER, cuFFT and Thrust, by NumPy.

That shows wrong results, indices out of bounds, and how many launches, waits and copies a call
makes. Threads take turns, so it shows no races and no times. It needs Linux, g++ and the extra
`cuda-check`, and uses private parts of the CuPy release that the extra pins.
"""

import os

from cupy_on_cpu import runtime

__all__ = ["install", "runtime"]


def install():
    os.environ["CUPY_ACCELERATORS"] = ""  # CUB's reductions are built into CuPy, for a real GPU
    runtime.install()

    from cupy_on_cpu import libraries

    libraries.install()

    from cupy_on_cpu import compiler

    compiler.install()
