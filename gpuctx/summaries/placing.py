"""Where a summary is kept and searched."""

from gpuctx.runtime.backend import HOST, Place
from gpuctx.runtime.fallback import gpu_is_full

SMALL_BYTES = 2**21  # some 65,000 classes, which a CPU searches before a GPU has had its launches


def summary_place(place: Place, nbytes: float) -> Place:
    """Return where to keep a summary, or what is left of one, that was made at `place`."""
    return HOST if nbytes <= SMALL_BYTES or gpu_is_full() else place
