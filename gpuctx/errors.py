"""The error for unusable input, and the wording that its messages share."""

from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the way out."""


class UnknownColumnError(InputError):
    """A name that matches no column."""


class TooManyClassesError(InputError):
    """The distinct rows do not fit in memory."""


def listing(items: Iterable[object], most: int = 30, longest: int = 60) -> str:
    """Return the first `most` items, joined by commas, and how many more there are."""
    texts = [str(item) for item in items]
    shown = ", ".join(
        text if len(text) <= longest else text[: longest - 1] + "…" for text in texts[:most]
    )
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"
