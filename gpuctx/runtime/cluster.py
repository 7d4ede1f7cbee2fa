"""Running tasks on a Dask cluster."""

import collections
import contextlib
import os
import socket
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from gpuctx.errors import InputError
from gpuctx.runtime.progress import progress

CONNECT_SECONDS = 10


def _distributed() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise InputError("running on a cluster needs Dask; install gpuctx[dask]") from error
    return distributed


@contextlib.contextmanager
def connected(address: str) -> Iterator[Any]:
    distributed = _distributed()
    try:
        distributed.comm.addressing.get_address_host_port(address)
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {address} ({error}); start one, "
            "or leave out --scheduler"
        ) from error
    with client:
        yield client


def check_client(client: Any) -> None:
    if not isinstance(client, _distributed().Client):
        raise InputError(f"client must be a distributed.Client, not {type(client).__name__}")
    if client.status != "running":
        raise InputError(f"the Dask client is {client.status}; connect it to a scheduler")


def worker_ranks(client: Any) -> dict[str, int]:
    """Number each worker, by its address, among those on its machine that see the same GPUs."""
    if client is None:
        return {}
    check_client(client)
    ranks, counts = {}, collections.Counter[tuple[str, str | None]]()
    for address, gpus in sorted(client.run(_visible_gpus, on_error="ignore").items()):
        ranks[address] = counts[gpus]
        counts[gpus] += 1
    return ranks


def _visible_gpus() -> tuple[str, str | None]:
    return socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")


def own_rank(ranks: Mapping[str, int]) -> int | None:
    """Return this worker's number, or None if there is no cluster or it joined since."""
    return ranks.get(_distributed().get_worker().address) if ranks else None


def compute(client: Any, result: Any, steps: Sequence[Any], task: str) -> Any:
    """Return a delayed result, showing progress through the delayed steps that it is made of.

    Every task is a pure function of its input, so Dask simply redoes what a lost worker held.
    With no client, Dask's own scheduler runs them.
    """
    import dask

    if client is None:
        return dask.compute(result)[0]
    distributed = _distributed()
    check_client(client)
    if not client.nthreads():
        warnings.warn("the Dask scheduler has no workers yet; waiting for one", stacklevel=2)
    *markers, final = futures = client.compute([*(dask.delayed(_forget)(s) for s in steps), result])
    try:
        with progress(task, len(markers)) as advance:
            for marker in distributed.as_completed(markers, loop=client.loop):
                marker.result()
                advance(1)
        return final.result()
    except distributed.KilledWorker as error:
        raise InputError(
            "the same task killed several Dask workers, most likely by its memory; "
            "give them more, or use fewer attributes"
        ) from error
    except distributed.client.FutureCancelledError as error:
        raise InputError(f"the Dask scheduler was lost: {error}") from error
    finally:
        if client.status == "running":
            client.cancel(futures)


def _forget(_: object) -> None:
    """Mark a step as done, without keeping its result."""


def compute_all(client: Any, steps: Sequence[Any], task: str) -> list[Any]:
    import dask

    return list(compute(client, dask.delayed(list)(steps), steps, task))


def delayed(function: Callable[..., Any]) -> Any:
    """Return a function whose calls become tasks. Dask does not look into what it holds."""
    import dask

    return dask.delayed(function, name="gpuctx", traverse=False)
