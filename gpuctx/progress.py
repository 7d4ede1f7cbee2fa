"""A progress bar for long work, in terminals and notebooks."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

QUIET_SECONDS = 1.0
REDRAW_SECONDS = 0.2
BAR_WIDTH = 30


@contextlib.contextmanager
def progress(task: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes each amount done. The bar is on standard error, and is wiped."""
    stream, done, drawn, due = sys.stderr, 0, "", time.monotonic() + QUIET_SECONDS
    watched = stream is not None and (
        stream.isatty() or type(stream).__module__.startswith("ipykernel")
    )
    watched &= threading.current_thread() is threading.main_thread()

    def advance(amount: int) -> None:
        nonlocal done, drawn, due
        done += amount
        if watched and time.monotonic() >= due:
            drawn = f"{task}: {done:,} rows so far"
            if total:
                drawn = (
                    f"{task} [{'#' * (BAR_WIDTH * done // total):<{BAR_WIDTH}}] {done / total:4.0%}"
                )
            print(f"\r{drawn}", end="", file=stream, flush=True)
            due = time.monotonic() + REDRAW_SECONDS

    try:
        yield advance
    finally:
        if drawn:
            print(f"\r{' ' * len(drawn)}\r", end="", file=stream, flush=True)
