"""Kernels for CUDA, in cupyx.jit and cuBLAS. `portable` defines what each returns."""

import dataclasses

from gpuctx.kernels.cuda.counting import sum_rows, tally
from gpuctx.kernels.cuda.covering import bitsets, cover
from gpuctx.kernels.cuda.entropy import entropies, likelihoods, tally_fields
from gpuctx.kernels.cuda.grouping import factorize, group, mixed, pack_and_group
from gpuctx.kernels.cuda.launch import fused
from gpuctx.kernels.cuda.memory import free_memory
from gpuctx.kernels.cuda.packing import pack
from gpuctx.kernels.cuda.products import bit_gram, gram
from gpuctx.kernels.cuda.ranging import ranges
from gpuctx.kernels.cuda.repacking import repack
from gpuctx.kernels.interface import WORD_BITS, Kernels

KERNELS = Kernels(
    "cuda", ranges, factorize, pack, repack, group, mixed, tally, sum_rows, gram, bit_gram,
    entropies, tally_fields, bitsets, cover,
    pack_and_group=pack_and_group,
    likelihoods=likelihoods,
    fused=fused,
)  # fmt: skip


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
        pack_and_group=lambda fields, shape: None,
        gram=transfer.gram,
        after_pass=transfer.unpin,
        threads=cpu.KERNELS.threads,
        block_rows=min(2**23, share // 256 + 1),
        block_bits=min(2**30, share // 4 + 1),
        thread_bits=2**27,
        float_tile_cells=min(2**23, share // 64 + 1),
        bit_tile_cells=min(2**28, share // 16 + 1),
    )
