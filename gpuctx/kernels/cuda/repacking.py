"""Moving the fields of packed rows to another layout, and changing their codes."""

import cupy as cp

from gpuctx.kernels.cuda.launch import flat, launch, rawkernel, thread_index
from gpuctx.kernels.interface import Moves
from gpuctx.runtime.backend import Array


def repack(words: Array, moves: Moves, width: int) -> Array:
    moved, (fields, recodes) = cp.zeros((len(words), width), cp.uint64), moves.plan()
    tables = flat(words), flat(fields), flat(recodes)
    launch(_repack, len(words), *tables, *words.shape, len(fields), width, moved.ravel())
    return moved


@rawkernel
def _repack(
    words: Array, fields: Array, recodes: Array, rows: int, width: int, count: int,
    new_width: int, moved: Array,
) -> None:  # fmt: skip
    i = thread_index()
    if i < rows:
        word = cp.uint64(0)
        for f in range(count):
            at = 6 * f
            code = (words[i * width + cp.int64(fields[at])] >> fields[at + 1]) & fields[at + 2]
            if fields[at + 5] != 0:
                code = recodes[cp.int64(fields[at + 5] + code)]
            word |= code << fields[at + 4]
            if f + 1 == count or fields[at + 9] != fields[at + 3]:  # the last field of its word
                moved[i * new_width + cp.int64(fields[at + 3])] = word
                word = cp.uint64(0)
