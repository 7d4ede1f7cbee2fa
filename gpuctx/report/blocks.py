"""What a report is made of. The terminal and the page lay out the same blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from gpuctx.text import number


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
        return "–".join(number(float(f"{end:.2g}")) for end in (self.low, self.high))


Block: TypeAlias = Text | Bullets | Grid | Figure
Blocks: TypeAlias = Iterator[Block]


def heading(text: str) -> Text:
    return Text(text, "heading")


def term(text: str) -> Text:
    return Text(text, "term")
