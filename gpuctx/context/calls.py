"""Writing out the call that made a context, so that a report can say how to repeat it."""

import os
from typing import Any

LONGEST_LIST = 100  # anything longer is data, not a setting
DEFAULTS = {"backend": "auto", "encoding": "utf-8", "ignore": (), "nominal": ()}


def call(function: str, *first: str, **arguments: Any) -> str:
    """Return a call in Python. An argument that is data stands by its own name."""
    given = (
        f"{name}={written(value) or name}"
        for name, value in arguments.items()
        if value is not None
        and not (name in DEFAULTS and written(value) == written(DEFAULTS[name]))
    )
    return f"{function}({', '.join([*first, *given])})"


def written(value: Any) -> str | None:
    """Return a plain setting as Python, and None for anything else."""
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if value is None or type(value) in (str, int, float, bool):
        return repr(value)
    if isinstance(value, list | tuple) and len(value) <= LONGEST_LIST:
        items = [written(item) for item in value]
        return None if None in items else f"[{', '.join(filter(None, items))}]"
    return None
