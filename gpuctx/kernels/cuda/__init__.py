"""Kernels for CUDA, in cupyx.jit and cuBLAS. `portable` defines what each returns."""

import dataclasses
import functools
import time

import cupy as cp

from gpuctx.kernels.cuda.counting import sum_rows, tally
from gpuctx.kernels.cuda.covering import bitsets, cover
from gpuctx.kernels.cuda.entropy import entropies, tally_fields
from gpuctx.kernels.cuda.grouping import factorize, group
from gpuctx.kernels.cuda.packing import pack, ranges
from gpuctx.kernels.cuda.products import bit_gram, gram
from gpuctx.kernels.interface import WORD_BITS, Kernels

KERNELS = Kernels(
    "cuda", ranges, factorize, pack, group, tally, sum_rows, gram, bit_gram, entropies,
    tally_fields, bitsets, cover,
)  # fmt: skip


REMEASURE_SECONDS = 0.5  # asking the driver takes as long as a small kernel


@functools.lru_cache(maxsize=8)
def _free_memory(device: int, moment: int) -> int:
    return int(cp.cuda.Device(device).mem_info[0] + cp.get_default_memory_pool().free_bytes())


def free_memory() -> int:
    """Return what the current device can still give, within any limit set on CuPy's pool."""
    pool = cp.get_default_memory_pool()
    free = _free_memory(cp.cuda.Device().id, int(time.monotonic() / REMEASURE_SECONDS))
    limit = pool.get_limit()
    return max(2**20, min(free, limit - pool.used_bytes()) if limit else free)


def on_device() -> Kernels:
    """Return the kernels for device data, with blocks and tiles in step with its free memory."""
    memory = free_memory()
    return dataclasses.replace(
        KERNELS,
        block_bits=memory // 4,
        block_rows=min(memory // 8 // WORD_BITS, 2**30),
        float_tile_cells=memory // 256,
        bit_tile_cells=memory // 64,
    )


def from_host() -> Kernels:
    """Return kernels that encode and pack on every host core, and count on the device."""
    from gpuctx.kernels import cpu
    from gpuctx.kernels.cuda import transfer

    share = free_memory() // cpu.KERNELS.threads  # each thread has a block on the device
    return dataclasses.replace(
        KERNELS,
        name="cuda, from the host",
        ranges=cpu.KERNELS.ranges,
        factorize=cpu.KERNELS.factorize,
        pack=transfer.pack,
        gram=transfer.gram,
        threads=cpu.KERNELS.threads,
        block_rows=min(2**23, share // 256 + 1),
        block_bits=min(2**30, share // 4 + 1),
        thread_bits=2**27,
        float_tile_cells=min(2**23, share // 64 + 1),
        bit_tile_cells=min(2**28, share // 16 + 1),
    )
