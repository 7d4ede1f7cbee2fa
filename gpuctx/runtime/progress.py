"""A progress bar and a notice for long work, in terminals and notebooks."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TextIO

QUIET_SECONDS = 1.0
REDRAW_SECONDS = 0.2
BAR_WIDTH = 30


def _is_watched(stream: TextIO | None) -> bool:
    return stream is not None and (
        stream.isatty() or type(stream).__module__.startswith("ipykernel")
    )


def _wipe(stream: TextIO, drawn: str) -> None:
    print(f"\r{' ' * len(drawn)}\r", end="", file=stream, flush=True)


@contextlib.contextmanager
def waiting(notice: str) -> Iterator[None]:
    """Show a notice during a step that cannot report progress, unless it is soon over."""
    if not _is_watched(stream := sys.stderr):
        yield
        return
    is_over, is_drawn = threading.Event(), threading.Event()

    def draw() -> None:
        if not is_over.wait(REDRAW_SECONDS):
            print(f"\r{notice}", end="", file=stream, flush=True)
            is_drawn.set()

    (drawing := threading.Thread(target=draw)).start()
    try:
        yield
    finally:
        is_over.set()
        drawing.join()
        if is_drawn.is_set():
            _wipe(stream, notice)


@contextlib.contextmanager
def progress(task: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes each amount done. The bar is on standard error, and is wiped."""
    stream, done, drawn, due = sys.stderr, 0, "", time.monotonic() + QUIET_SECONDS
    watched = _is_watched(stream) and threading.current_thread() is threading.main_thread()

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
            _wipe(stream, drawn)
