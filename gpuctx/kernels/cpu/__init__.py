"""Kernels for the CPU, compiled by Numba. `portable` defines what each returns."""

from gpuctx.kernels.cpu.counting import sum_rows, tally
from gpuctx.kernels.cpu.covering import bitsets, cover
from gpuctx.kernels.cpu.entropy import entropies
from gpuctx.kernels.cpu.fields import tally_fields
from gpuctx.kernels.cpu.grouping import factorize, group, mixed, pack_and_group
from gpuctx.kernels.cpu.packing import pack
from gpuctx.kernels.cpu.products import bit_gram, gram
from gpuctx.kernels.cpu.ranging import ranges
from gpuctx.kernels.cpu.repacking import repack
from gpuctx.kernels.cpu.text import encode_lines, encode_text
from gpuctx.kernels.interface import Kernels
from gpuctx.runtime.threads import cpu_threads

KERNELS = Kernels(
    "cpu", ranges, factorize, pack, repack, group, mixed, tally, sum_rows, gram, bit_gram,
    entropies, tally_fields, bitsets, cover,
    pack_and_group=pack_and_group,
    encode_lines=encode_lines,
    encode_text=encode_text,
    threads=cpu_threads(),
    block_rows=2**23,
    float_tile_cells=250_000,
    bit_tile_cells=2**24,
)  # fmt: skip
