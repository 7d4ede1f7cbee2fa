"""Turning short strings into words, so that they can be grouped as packed rows are."""

import numpy as np

from gpuctx.kernels.cpu.compiler import eight_bytes, kernel, read_only
from gpuctx.runtime.backend import Array


def pack_text(offsets: Array, data: Array, words: Array) -> None:
    _pack_text(read_only(offsets), read_only(data), words)


@kernel
def _pack_text(offsets: Array, data: Array, words: Array) -> None:
    for k in range(words.shape[1]):
        for i in range(len(words)):
            start, length = offsets[i] + 8 * k, offsets[i + 1] - offsets[i]
            held = max(0, min(length - 8 * k, 8))
            if start + 8 <= data.size:
                half = np.uint64(4 * held)  # a shift by 64 is undefined
                word = eight_bytes(data, start) & ~(~np.uint64(0) << half << half)
            else:
                word = np.uint64(0)
                for at in range(held):
                    word |= np.uint64(data[start + at]) << np.uint64(8 * at)
            words[i, k] = word | np.uint64(length << 56 if k == words.shape[1] - 1 else 0)
