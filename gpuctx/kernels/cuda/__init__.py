"""Kernels for CUDA, in cupyx.jit and cuBLAS. `portable` defines what each returns."""

import dataclasses
import functools

import cupy as cp

from gpuctx.kernels.cuda.counting import sum_rows, tally
from gpuctx.kernels.cuda.covering import bitsets, cover
from gpuctx.kernels.cuda.entropy import entropies
from gpuctx.kernels.cuda.grouping import factorize, group
from gpuctx.kernels.cuda.packing import pack, ranges
from gpuctx.kernels.cuda.products import bit_gram, gram
from gpuctx.kernels.interface import WORD_BITS, Kernels

KERNELS = Kernels(
    "cuda", ranges, factorize, pack, group, tally, sum_rows, gram, bit_gram, entropies,
    bitsets, cover,
)  # fmt: skip


@functools.cache
def on_device(device: int) -> Kernels:
    """Return the kernels for data on a device, with blocks and tiles in step with its memory."""
    memory = cp.cuda.Device(device).mem_info[1]
    return dataclasses.replace(
        KERNELS,
        block_bits=memory // 4,
        block_rows=min(memory // 8 // WORD_BITS, 2**30),
        float_tile_cells=memory // 256,
        bit_tile_cells=memory // 64,
    )


@functools.cache
def from_host() -> Kernels:
    """Return kernels that encode and pack on every host core, and count on the device."""
    from gpuctx.kernels import cpu
    from gpuctx.kernels.cuda import transfer

    return dataclasses.replace(
        KERNELS,
        name="cuda, from the host",
        ranges=cpu.KERNELS.ranges,
        factorize=cpu.KERNELS.factorize,
        pack=transfer.pack,
        gram=transfer.gram,
        threads=cpu.KERNELS.threads,
        block_rows=2**23,
        thread_bits=2**27,
        float_tile_cells=2**23,
        bit_tile_cells=2**28,
    )
