"""The few functions that touch rows, in three versions, and the one place that picks one."""

import math
import sys

from gpuctx.kernels import portable
from gpuctx.kernels.bins import Bins
from gpuctx.kernels.interface import (
    MAX_GROUPED_ROWS,
    WORD_BITS,
    Fields,
    Grouped,
    Kernels,
    Moves,
    Range,
    Tile,
)
from gpuctx.runtime.backend import HOST, Place

__all__ = [
    "CELLS_FOR_EACH_ROW",
    "MAX_GROUPED_ROWS",
    "WORD_BITS",
    "Bins",
    "Fields",
    "Grouped",
    "Kernels",
    "Moves",
    "Range",
    "Tile",
    "choose",
]

# Below this, the portable kernels finish before Numba has been imported.
TUNED_FROM_CELLS = 2**20
LOADED_FROM_CELLS = 2**16  # once it has been; below this, compiling could save under 1 ms
CELLS_FOR_EACH_ROW = 16  # sorting a row costs about as much as packing this many cells


def choose(place: Place, rows: int, columns: int, encoded_at: Place | None = None) -> Kernels:
    """Return the kernels for a table that is summarised at `place`, from rows at `encoded_at`."""
    if place.is_cuda:
        from gpuctx.kernels import cuda

        return cuda.from_host() if encoded_at == HOST else cuda.on_device()
    least = min(
        TUNED_FROM_CELLS, LOADED_FROM_CELLS if "gpuctx.kernels.cpu" in sys.modules else math.inf
    )
    if place == HOST and rows * (columns + CELLS_FOR_EACH_ROW) >= least:
        from gpuctx.kernels import cpu

        return cpu.KERNELS
    return portable.KERNELS
