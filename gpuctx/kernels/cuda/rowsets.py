"""Sets of rows as bits, in which a member's place among the others takes three reads to find.

That numbers classes by their first rows, and lists rows, with no sort and one wait.
"""

import cupy as cp
import numpy as np
from cupyx import jit

from gpuctx.kernels.cuda.launch import THREADS, device_rawkernel, launch, rawkernel, thread_index
from gpuctx.kernels.interface import WORD_BITS
from gpuctx.runtime.backend import Array, to_host

STRETCH_ROWS = THREADS * WORD_BITS  # whose members one block of threads counts


class RowSet:
    """Each 64 rows have a word of bits, and a word that counts the earlier members of its stretch.

    `starts` counts the members of earlier stretches, once `count` has been called.
    """

    def __init__(self, rows: int) -> None:
        self.stretches = -(-rows // STRETCH_ROWS)
        self.bits = cp.zeros(2 * THREADS * self.stretches, cp.uint64)
        self._sizes = cp.zeros(self.stretches + 1, cp.int32)
        self.gave_up = self._sizes[-1:]  # a kernel may set it, to be read in the same wait
        self.starts: Array = None

    def count(self) -> np.ndarray | None:
        """Return the members before each stretch, and then all; None if a kernel gave up."""
        launch(_count_members, THREADS * self.stretches, self.bits, self._sizes)
        sizes = to_host(self._sizes)
        if sizes[-1]:
            return None
        starts = np.append(0, np.cumsum(sizes[:-1]))
        self.starts = cp.asarray(starts)
        return starts


@device_rawkernel
def popcount(word: Array) -> Array:
    """CuPy's own `bitwise_count` does not compile inside a kernel."""
    twos = word - ((word >> cp.uint64(1)) & cp.uint64(0x5555555555555555))
    low = cp.uint64(0x3333333333333333)
    fours = (twos & low) + ((twos >> cp.uint64(2)) & low)
    eights = (fours + (fours >> cp.uint64(4))) & cp.uint64(0x0F0F0F0F0F0F0F0F)
    return (eights * cp.uint64(0x0101010101010101)) >> cp.uint64(56)


@device_rawkernel
def has_row(bits: Array, row: Array) -> Array:
    return (bits[2 * (row >> 6)] >> cp.uint64(row & 63)) & cp.uint64(1) != cp.uint64(0)


@device_rawkernel
def add_row(bits: Array, row: Array) -> None:
    jit.atomic_or(bits, 2 * (row >> 6), cp.uint64(1) << cp.uint64(row & 63))


@device_rawkernel
def members_before(bits: Array, starts: Array, row: Array) -> Array:
    earlier = bits[2 * (row >> 6)] & ((cp.uint64(1) << cp.uint64(row & 63)) - cp.uint64(1))
    in_stretch = cp.int64(bits[2 * (row >> 6) + 1]) + cp.int64(popcount(earlier))
    return starts[cp.int64(cp.uint64(row) // cp.uint64(STRETCH_ROWS))] + in_stretch


@rawkernel
def _count_members(bits: Array, sizes: Array) -> None:
    """Each block finds the running sum of its words' members, by doubling the reach of each."""
    sums = jit.shared_memory(cp.int32, THREADS)
    word = thread_index()
    lane = cp.int32(jit.threadIdx.x)
    own = cp.int32(popcount(bits[2 * word]))
    total = own
    reach = 1
    while reach < THREADS:
        sums[lane] = total
        jit.syncthreads()
        if lane >= reach:
            total += sums[lane - reach]
        jit.syncthreads()
        reach *= 2
    bits[2 * word + 1] = cp.uint64(total - own)
    if lane == THREADS - 1:
        sizes[jit.blockIdx.x] = total
