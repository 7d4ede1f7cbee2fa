"""The error for unusable input, and the wording that its messages share."""

from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the way out."""


class UnknownColumnError(InputError):
    """A name that matches no column."""


class TooManyClassesError(InputError):
    """The distinct rows do not fit in memory."""


def clipped(text: str, longest: int) -> str:
    """Take out the middle of a long text, since long names often differ only at their ends."""
    if len(text) <= longest:
        return text
    return f"{text[: longest - longest // 3 - 1]}…{text[-(longest // 3) :]}"


def listing(items: Iterable[object], most: int = 30, longest: int = 60) -> str:
    """Return the first `most` items, joined by commas, and how many more there are."""
    texts = [str(item) for item in items]
    shown = ", ".join(clipped(text, longest) for text in texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"
