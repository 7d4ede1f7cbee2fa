"""Moving the fields of packed rows to another layout, and changing their codes."""

import numpy as np

from gpuctx.kernels.cpu.compiler import kernel, read_only
from gpuctx.kernels.interface import Moves
from gpuctx.runtime.backend import Array
from gpuctx.runtime.threads import cpu_threads, ordered_map

STRIP_ROWS = 256  # are read a field at a time, so they must stay in the nearest cache
CELLS_WORTH_A_THREAD = 2**19


def repack(words: Array, moves: Moves, width: int) -> Array:
    rows, tables = len(words), moves.plan()
    words, moved = read_only(words), np.zeros((rows, width), np.uint64)
    threads = max(1, min(cpu_threads(), rows * len(moves.widths) // CELLS_WORTH_A_THREAD))

    def share(thread: int) -> None:
        span = slice(rows * thread // threads, rows * (thread + 1) // threads)
        _repack(words[span], *tables, moved[span])

    list(ordered_map(share, range(threads), threads))
    return moved


@kernel
def _repack(words: Array, fields: Array, recodes: Array, moved: Array) -> None:
    for top in range(0, len(words), STRIP_ROWS):
        old, new = words[top : top + STRIP_ROWS], moved[top : top + STRIP_ROWS]
        for f in range(len(fields)):
            source, shift, mask, target, target_shift, start = fields[f]
            for i in range(len(old)):
                code = (old[i, source] >> shift) & mask
                new[i, target] |= (recodes[start + code] if start else code) << target_shift
