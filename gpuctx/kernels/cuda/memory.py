"""How much memory the device has left."""

import functools
import time

import cupy as cp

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
