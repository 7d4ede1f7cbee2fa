"""What a report is made of. The terminal and the page lay out the same elements."""

import decimal
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from gpuctx.results.text import number


@dataclass(frozen=True)
class Text:
    text: str
    role: str = "plain"  # or heading, term (which explains one), warning or code


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    total: int | None = None  # of the rows that there are, if only some are shown


@dataclass(frozen=True)
class Figure:
    """A plot, which only the page shows."""

    draw: Callable[[Any], Any]  # on Matplotlib axes
    caption: str
    inches: float = 3.6  # high


@dataclass(frozen=True)
class Interval:
    low: float
    high: float

    def __str__(self) -> str:
        """Round outwards, with so many digits that the ends show their distance."""
        low, high = self.low, self.high
        spread = (high - low) / high if 0 < low < high < math.inf else 1
        digits = min(12, max(2, 1 + math.ceil(-math.log10(spread))))
        ends = (
            float(decimal.Context(digits, way).create_decimal(repr(float(end))))
            for end, way in ((low, decimal.ROUND_FLOOR), (high, decimal.ROUND_CEILING))
        )
        return "–".join(number(end) if digits <= 4 else f"{end:,.12g}" for end in ends)


Element: TypeAlias = Text | Bullets | Grid | Figure
Elements: TypeAlias = Iterator[Element]


def heading(text: str) -> Text:
    return Text(text, "heading")


def term(text: str) -> Text:
    return Text(text, "term")
