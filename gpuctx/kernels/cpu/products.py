"""Gram matrices: of numbers by BLAS, and of bits by counting."""

from collections.abc import Iterable

import numpy as np

from gpuctx.kernels.cpu.compiler import kernel, popcount
from gpuctx.kernels.interface import WORD_BITS, Tile
from gpuctx.runtime.backend import Array


def gram(tiles: Iterable[Tile], origin: Array) -> tuple[Array, Array]:
    width = len(origin)
    sums, products = np.zeros(width), np.zeros((width, width))
    buffer = ones = np.empty(0)
    for parts, weights in tiles:
        rows = len(parts[0])
        if len(ones) < rows:
            buffer, ones = np.empty(rows * width), np.ones(rows)
        widest = max(parts, key=lambda part: part.shape[1])
        by_row = widest.shape[1] >= 8 and abs(widest.strides[0]) > abs(widest.strides[1])
        shifted = buffer[: rows * width].reshape((rows, width), order="C" if by_row else "F")
        left = 0
        for part in parts:
            span = slice(left, left + part.shape[1])
            np.subtract(part, origin[span], out=shifted[:, span])
            left = span.stop
        weighted = shifted if weights is None else shifted * weights[:, None]
        sums += ones[:rows] @ weighted
        products += weighted.T @ shifted  # NumPy computes one triangle when both are the same
    return sums, products


def bit_gram(tiles: Iterable[Array], width: int) -> Array:
    padded = -(-width // 4) * 4
    products = np.zeros((padded, padded), np.int64)
    for words in tiles:
        length = -(-len(words) // WORD_BITS)
        bitsets = np.zeros((words.shape[1] * WORD_BITS, length), np.uint64)
        bitsets.reshape(words.shape[1], -1)[:, : len(words)] = words.T
        _transpose_bits(bitsets)
        _count_common_bits(bitsets, products)
    lower = np.tril(products[:width, :width])
    return lower + np.tril(lower, -1).T


@kernel
def _transpose_bits(lines: Array) -> None:
    """Turn each 64 lines of packed rows into the bitsets of their 64 columns, in place.

    Off-diagonal squares of side 32, 16, … 1 trade places. The rows end up shuffled,
    alike in every bitset, which no count of common bits can tell.
    """
    for top in range(0, len(lines), WORD_BITS):
        side, mask = 32, np.uint64(0xFFFFFFFF)
        while side:
            shift = np.uint64(side)
            for k in range(top, top + WORD_BITS):
                if not k & side:
                    upper, lower = lines[k], lines[k + side]
                    for i in range(upper.size):
                        swapped = ((upper[i] >> shift) ^ lower[i]) & mask
                        upper[i] ^= swapped << shift
                        lower[i] ^= swapped
            side >>= 1
            mask ^= mask << np.uint64(side)


@kernel
def _count_common_bits(bitsets: Array, products: Array) -> None:
    """Add to the lower triangle, in 2 × 4 patches so that each word loaded is used often."""
    for i in range(0, len(products), 2):
        a, b = bitsets[i], bitsets[i + 1]
        for j in range(0, i + 2, 4):
            p, q, r, s = bitsets[j], bitsets[j + 1], bitsets[j + 2], bitsets[j + 3]
            ap = aq = ar = as_ = bp = bq = br = bs = 0
            for k in range(a.size):
                ap += popcount(a[k] & p[k])
                aq += popcount(a[k] & q[k])
                ar += popcount(a[k] & r[k])
                as_ += popcount(a[k] & s[k])
                bp += popcount(b[k] & p[k])
                bq += popcount(b[k] & q[k])
                br += popcount(b[k] & r[k])
                bs += popcount(b[k] & s[k])
            for k, (first, second) in enumerate(((ap, bp), (aq, bq), (ar, br), (as_, bs))):
                products[i, j + k] += first
                products[i + 1, j + k] += second
