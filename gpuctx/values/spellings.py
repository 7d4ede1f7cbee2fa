"""Labels that are spelled almost alike. Some are one label, and others only earn a warning."""

import collections
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from gpuctx.errors import listing

MOST_LABELS = 2**16  # more are names or free text, not categories
FULL_WIDTH = "[\u3000\uff00-\uffef]"
FINAL_STOP = re.compile("(?<=[^.。])[.。]$")


def plainly(label: str) -> str:
    """Return a label with no full-width forms, and no final full stop."""
    narrow = re.sub(FULL_WIDTH, lambda form: unicodedata.normalize("NFKC", form[0]), label)
    return FINAL_STOP.sub("", unicodedata.normalize("NFC", narrow))


def lookalikes(cells: Iterable[str]) -> list[str]:
    """Return, from some distinct cells, those that another might be mistaken for."""
    keys = {c: (c if c.isascii() else plainly(c)).strip().lower().rstrip(".。") for c in cells}
    counts = collections.Counter(keys.values())
    return (
        [cell for cell, key in keys.items() if counts[key] > 1] if len(counts) < len(keys) else []
    )


def _sets(labels: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    """Return each set of two or more labels that have the same key."""
    found: dict[str, list[str]] = {}
    for label in sorted(labels, key=lambda label: (label.lower(), label)):
        found.setdefault(key(label), []).append(label)
    return [alike for alike in found.values() if len(alike) > 1]


def aliases_of_labels(labels: Iterable[str]) -> dict[str, str]:
    """Map labels that are `plainly` the same to the plainest of them."""
    return _aliases(_sets(labels, plainly), lambda label: (label == plainly(label), -len(label)))


def aliases_of_answers(labels: Iterable[str]) -> dict[str, str]:
    """Map each yes to Yes if that occurs, or else to yes, or else to what does; and so for no."""
    return _aliases(_sets(labels, str.lower), lambda word: (word.istitle(), word.islower()))


def _aliases(sets: list[list[str]], merit: Callable[[str], Any]) -> dict[str, str]:
    pairs = ((label, max(alike, key=merit)) for alike in sets for label in alike)
    return {label: chosen for label, chosen in pairs if label != chosen}


def warn_of_case(name: str, labels: Iterable[str]) -> None:
    if alike := [repr(label) for same in _sets(labels, str.lower) for label in same]:
        warnings.warn(
            f"column {name!r} has labels that differ only in case, and are kept apart: "
            f"{listing(alike, 8)}",
            stacklevel=3,
        )
