"""Writing out the call that made a context, so that a report can say how to repeat it."""

import os
from collections.abc import Collection
from typing import Any

import numpy as np

LONGEST_LIST = 100  # anything longer is data, unless it is one of these
LISTS = "attributes", "names", "ignore", "nominal", "missing"
DEFAULTS = {
    "backend": "auto",
    "encoding": "utf-8",
    "ignore": (),
    "nominal": (),
    "keep_totals": False,
}


def call(function: str, *first: str, **arguments: Any) -> str:
    """Return a call in Python. An argument that is data stands by its own name."""
    texts = {
        name: _listed(value) if name in LISTS and _is_several(value) else written(value)
        for name, value in arguments.items()
        if value is not None
    }
    given = (
        f"{name}={text or name}"
        for name, text in texts.items()
        if not (name in DEFAULTS and text == written(DEFAULTS[name]))
    )
    return f"{function}({', '.join([*first, *given])})"


def written(value: Any) -> str | None:
    """Return a plain setting as Python, and None for anything else."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if value is None or type(value) in (str, int, float, bool):
        return repr(value)
    if isinstance(value, list | tuple) and len(value) <= LONGEST_LIST:
        text = _listed(value)
        return f"({text[1:-1]})" if text and isinstance(value, tuple) and len(value) == 2 else text
    return None


def _is_several(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str)


def _listed(values: Any) -> str | None:
    items = [written(item) for item in values]
    return None if None in items else f"[{', '.join(filter(None, items))}]"
