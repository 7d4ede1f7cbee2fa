"""Values as people read them, and text that stays text in a terminal."""

import io
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from gpuctx.errors import clipped

MISSING = "?"
LONGEST_CELL = 200

# Control codes, and the marks that reverse the direction of the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufdd0]")
_GLUE = "\ufdd0"  # no character: it stands for a space at which a line should not break
_WITHIN_A_CLAUSE = re.compile(r" (?== )|(?<= =) (?!\()|(?<=[\df],) (?=-?\d|inf)")


def label(value: object) -> str:
    """Return a level or an outcome as text."""
    if value is None:
        return MISSING
    if isinstance(value, tuple):
        return " = ".join(map(label, value))
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def number(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    if not math.isfinite(value):
        return str(value)
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def plural(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def cell(value: object) -> str:
    text = number(value) if is_number(value) else printable(label(value))  # type: ignore[arg-type]
    return clipped(text, LONGEST_CELL)


def share(value: float) -> str:
    if 0.999 < value < 1:
        return f"{100 - float(share(1 - value)[:-1]):.15g}%"
    return f"{value:.1%}" if value >= 0.001 or not value else f"{100 * value:.2g}%"


def shortened(text: str, width: int) -> str:
    """Return printable text, clipped to a width in which a Chinese character takes two cells."""
    from rich.cells import cell_len, set_cell_size

    text = printable(text if len(text) <= 4 * width else text[: 2 * width] + text[-2 * width :])
    if cell_len(text) <= width:
        return text
    end = set_cell_size(text[::-1], width // 3).rstrip()[::-1]
    return f"{set_cell_size(text, width - width // 3 - 1).rstrip()}…{end}"


def wrapped(text: str, width: int, bullet: str = "") -> str:
    """Fill lines to a width in a terminal's cells, of which a Chinese character takes two."""
    from rich.console import Console
    from rich.text import Text

    lines = Text(printable(text)).wrap(Console(file=io.StringIO()), width - len(bullet))
    return bullet + f"\n{' ' * len(bullet)}".join(line.plain.rstrip() for line in lines)


def grid(header: Sequence[str], rows: Iterable[Sequence[Any]], width: int = 80) -> str:
    """Lay out a table in plain text. Numbers are never cut short; text wraps to fit."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=None, pad_edge=False, padding=(0, 1))
    for position, name in enumerate(header):
        numeric = all(is_number(row[position]) or row[position] == "" for row in rows)
        table.add_column(
            Text(printable(name)),
            justify="right" if numeric else "left",
            no_wrap=numeric,
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(_WITHIN_A_CLAUSE.sub(_GLUE, cell(value))) for value in row))
    page = io.StringIO()
    Console(file=page, width=width, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in page.getvalue().replace(_GLUE, " ").splitlines())
