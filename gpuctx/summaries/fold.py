"""Reducing rows to a summary: summarise each block, then merge. Here, or on a cluster."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeAlias, TypeVar

from gpuctx.context.rows import Rows
from gpuctx.encoding.blocks import Block
from gpuctx.errors import TooManyClassesError
from gpuctx.kernels import Kernels
from gpuctx.runtime import cluster
from gpuctx.runtime.backend import (
    HOST,
    Place,
    gpu,
    gpu_problem,
    is_out_of_gpu_memory,
    release_gpu_memory,
    requested_backend,
    using_gpu,
)
from gpuctx.runtime.memory import free_host_memory
from gpuctx.sources.source import Source

Summary = TypeVar("Summary")
Folded: TypeAlias = tuple[Summary | None, int]
"""A summary, if any row counts, and the weight of the rows that miss a decision."""

CLUSTER_FAN_IN = 4
ALWAYS_FITS = 2**26  # bytes; below this, the system is not asked
MERGE_COPIES = 4  # of its parts, that a merge holds at once
SHRINKINGS = 1, 8, 64, 512


@dataclass(frozen=True)
class Reduction(Generic[Summary]):
    summarise: Callable[[Block], Summary]
    merge: Callable[[Sequence[Summary]], Summary]
    moved: Callable[[Summary, Place], Summary]
    fan_in: int
    nbytes: Callable[[Summary], int] = lambda _: 0  # of what grows with the classes
    room: float = math.inf  # the most of that which the whole summary may take
    threads: int | None = None


def fold(rows: Rows, reduction: Reduction[Summary]) -> tuple[Summary, int]:
    """Return the summary of all the rows, and the weight of those that miss a decision."""
    summary, left_out = folded(rows, reduction)
    if summary is None:
        raise rows.nothing_to_count()
    return summary, left_out


def folded(rows: Rows, reduction: Reduction[Summary]) -> Folded[Summary]:
    """Do as `fold` does, for rows of which none may count."""
    if rows.stream is None or not rows.stream.is_delayed:
        return _persistently(rows, reduction)
    summary, left_out = _on_cluster(rows, rows.stream, reduction)
    return None if summary is None else reduction.moved(summary, rows.place), left_out


def _persistently(rows: Rows, reduction: Reduction[Summary]) -> Folded[Summary]:
    """If the GPU runs out of memory, start again with smaller blocks, and at last on the CPU."""
    for shrinking in SHRINKINGS:
        try:
            return _here(rows, reduction, rows.kernels().smaller(shrinking))
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_gpu_memory(error):
                raise
        release_gpu_memory()
    if requested_backend(rows.backend) != "auto":
        raise TooManyClassesError(
            "the GPU has too little free memory, even for small blocks; "
            "use fewer attributes, or the backend auto or cpu"
        )
    on_host = replace(rows, place=HOST)
    return _here(on_host, reduction, on_host.kernels())


def _here(rows: Rows, reduction: Reduction[Summary], kernels: Kernels) -> Folded[Summary]:
    """Summaries merge `fan_in` at a time, as digits carry.

    So few are held at once, and where merging does not shrink them, each row is merged only a
    logarithmic number of times.
    """
    tiers: list[list[tuple[Summary, int]]] = [[]]
    left_out, kernels = 0, replace(kernels, threads=reduction.threads or kernels.threads)
    size = 0  # of the last merge of everything
    memory = functools.cache(lambda: _memory(rows.place))

    def merged(held: Sequence[tuple[Summary, int]]) -> tuple[Summary, int]:
        summary = reduction.merge([one for one, _ in held]) if len(held) > 1 else held[0][0]
        return summary, reduction.nbytes(summary)

    def everything() -> list[tuple[Summary, int]]:
        return [one for tier in reversed(tiers) for one in tier]

    for visit in rows.each_block(reduction.summarise, kernels):
        left_out += visit.left_out
        if visit.result is not None:
            tiers[0].append((visit.result, reduction.nbytes(visit.result)))
        for height, tier in enumerate(tiers):
            if len(tier) == reduction.fan_in:
                if tier is tiers[-1]:
                    tiers.append([])
                tiers[height + 1].append(merged(tier))
                tier.clear()
        held = sum(nbytes for _, nbytes in everything())
        if held > size + reduction.room or (held > ALWAYS_FITS and held > memory()):
            tiers = [[], [merged(everything())]]
            _check_size(size := tiers[1][0][1], reduction.room)
            _check_size(2 * size, memory())  # or else it would soon merge all again
    if not any(tiers):
        return None, left_out
    summary, size = merged(everything())
    _check_size(size, reduction.room)
    return summary, left_out


def _memory(place: Place) -> float:
    """Return the most bytes of summaries that can be merged. A GPU says when it is full."""
    return math.inf if place.is_cuda else (free_host_memory() + ALWAYS_FITS) // MERGE_COPIES


def _check_size(size: int, room: float) -> None:
    if size > room:
        raise TooManyClassesError(
            "the distinct rows do not fit in memory: counting them needs over "
            f"{MERGE_COPIES * room / 2**30:.1f} GiB; use fewer attributes, "
            "or cut numbers with discretize"
        )


def _on_cluster(rows: Rows, stream: Source, reduction: Reduction[Summary]) -> Folded[Summary]:
    """Each worker folds a part, and the summaries merge as a tree that keeps their order."""
    bare, client = replace(rows, stream=None, place=HOST), stream.client
    ranks = {} if rows.backend == "cpu" else cluster.worker_ranks(client)
    level = steps = stream.tasks(functools.partial(_on_worker, bare, reduction, ranks), rows.names)
    merge = cluster.delayed(functools.partial(_merged_on_worker, reduction))
    while len(level) > 1:
        level = [
            merge(*level[at : at + CLUSTER_FAN_IN]) for at in range(0, len(level), CLUSTER_FAN_IN)
        ]
    found: Folded[Summary] = cluster.compute(client, level[0], steps, "Working")
    return found


def _on_worker(
    rows: Rows, reduction: Reduction[Summary], ranks: Mapping[str, int], stream: Source
) -> Folded[Summary]:
    """A machine's workers share out its GPUs, but a chunk that is on one is summarised there."""
    wanted, number = requested_backend(rows.backend), cluster.own_rank(ranks)
    if stream.on_gpu:
        number = stream.parts[0].gpu
    with using_gpu(None if wanted == "cpu" else number):
        place = gpu() if wanted == "cuda" or (wanted == "auto" and not gpu_problem()) else HOST
        summary, left_out = _persistently(replace(rows, stream=stream, place=place), reduction)
        return None if summary is None else reduction.moved(summary, HOST), left_out


def _merged_on_worker(reduction: Reduction[Summary], *parts: Folded[Summary]) -> Folded[Summary]:
    summaries, left_out = [one for one, _ in parts if one is not None], sum(n for _, n in parts)
    if len(summaries) < 2:
        return next(iter(summaries), None), left_out
    if (size := sum(map(reduction.nbytes, summaries))) > ALWAYS_FITS:
        _check_size(size, _memory(HOST))
    summary = reduction.merge(summaries)
    _check_size(reduction.nbytes(summary), reduction.room)
    return summary, left_out
