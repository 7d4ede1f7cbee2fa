"""Rows that can be read apart from the others, here or by a Dask worker."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from gpuctx.runtime.cluster import delayed
from gpuctx.sources.batches import Batch

BATCH_BYTES = 2**25


@dataclass(kw_only=True)
class Part:
    length: int | None = None  # None until it has been read through
    likely_length: int = 0
    notes: tuple[str, ...] = ()  # some are known only once it has been read through
    gpu: int | None = None  # the number of the one that its rows are on
    is_delayed: bool = False  # whether it is Dask that computes the rows

    def batches(self, columns: Sequence[str], size: float) -> Iterator[Batch]:
        """Yield the rows, about `size` bytes at a time, with at least these columns."""
        raise NotImplementedError

    def split(self) -> Sequence["Part"]:
        """Return its rows as parts that a cluster can share out."""
        return [self]

    def task(self, function: Callable[["Part"], Any], columns: Sequence[str]) -> Any:
        """Return a delayed call of a function on this part, which needs only these columns."""
        return delayed(functools.partial(function, self))()
