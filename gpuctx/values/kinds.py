"""The kinds of value that a column of text may hold, and how each is read."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.values import dates

OTHER_MARK = {".": ",", ",": "."}
SPACES = " '’\u00a0\u202f"  # which mark thousands too
EXACT_IN_A_FLOAT = 2**53
UNIT = "[%‰¢£¥₠-⃀]|[A-Z]{0,2}[$]"  # percent and currency signs, such as €, ₹ and R$
UNIT_OF_A_NUMBER = re.compile(rf"[-+−]?({UNIT})\s?[-+−]?[.,]?\d.*|.*\d\s?({UNIT})")
CODE = re.compile(r"0[\dxX]")
GAP = "[ \u00a0\u202f]?"


@dataclass(frozen=True)
class Kind:
    """Every cell matches `pattern`, which rules most kinds out at a glance.

    `parse` takes tidy text, and raises `ValueError` if some cell is not of this kind.
    """

    pattern: str
    parse: Callable[[pa.Array], pa.Array]
    implies: tuple[str, ...] = ()  # kinds that the same cells are then sure to fit

    @functools.cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.IGNORECASE)


def matching(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^(?:{pattern})$", ignore_case=True)


def _require(text: pa.Array, pattern: str) -> None:
    if matching(text, pattern).false_count:
        raise ValueError


def _flags(true: str, false: str) -> Kind:
    def parse(text: pa.Array) -> pa.Array:
        _require(text, f"{true}|{false}")
        return pc.equal(pc.ascii_lower(text), true)

    return Kind(f"{true}|{false}", parse)


def _crosses(text: pa.Array) -> pa.Array:
    _require(text, "x")
    return text.is_valid()


def _same(pattern: str) -> Kind:
    def parse(text: pa.Array) -> pa.Array:
        _require(text, pattern)
        return text

    return Kind(pattern, parse)


def _refuse_codes(text: pa.Array) -> None:
    """007 and 007.1 are codes, and not the same as 7 and 7.1. Arrow would read 0x7 too."""
    has_zero = pc.and_not(pc.starts_with(text, "0"), pc.starts_with(text, "0."))
    if has_zero.true_count and any(map(CODE.match, pc.unique(text.filter(has_zero)).to_pylist())):
        raise ValueError


def _whole(text: pa.Array) -> pa.Array:
    numbers = pc.ascii_ltrim(text, "+").cast(pa.int64())
    _refuse_codes(text)
    return numbers


def _plain(text: pa.Array) -> pa.Array:
    numbers = text.cast(pa.float64())
    _refuse_codes(text)
    huge = text.filter(pc.greater_equal(pc.abs(numbers), float(EXACT_IN_A_FLOAT)))
    if pc.ascii_is_decimal(pc.ascii_ltrim(huge, "+-")).true_count:  # ids, which floats would merge
        raise ValueError
    return numbers


def _marked(decimal: str) -> Kind:
    thousands = f"[{OTHER_MARK[decimal]}{SPACES}]"
    digits = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)"
    pattern = rf"[-+−]?(({digits}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf|infinity)"

    def parse(text: pa.Array) -> pa.Array:
        _require(text, pattern)
        text = pc.replace_substring_regex(text, thousands, "")
        return _plain(pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-"))

    return Kind(pattern, parse)


def _dates(order: str, pattern: str) -> dict[str, Kind]:
    """Return a kind for each precision. What fits one fits the finer, up to microseconds."""
    types = {
        "dates": pa.date32(),
        "times in seconds": pa.timestamp("s"),
        "times": pa.timestamp("us"),
        "times in nanoseconds": pa.timestamp("ns"),
        "times with zones": pa.timestamp("us", "UTC"),
        "times in nanoseconds with zones": pa.timestamp("ns", "UTC"),
    }
    names = [f"{name}, {order}" for name in types]
    return {
        name: Kind(pattern, functools.partial(dates.parse, pattern, kind), tuple(names[at + 1 : 3]))
        for at, (name, kind) in enumerate(zip(names, types.values(), strict=True))
    }


TEXT = "text"
TRUTH, BITS, CROSSES, ANSWERS = "true or false", "0 or 1", "x or empty", "yes or no"
WHOLE, PLAIN = "whole numbers", "numbers"
POINT, COMMA = "numbers with thousands marked", "numbers with a decimal comma"
NUMBERS = WHOLE, PLAIN, POINT, COMMA
UNCLEAR_DATES = "dates of unclear form"

KINDS = {
    TRUTH: _flags("true", "false"),
    CROSSES: Kind("x", _crosses),
    ANSWERS: _same("yes|no"),
    BITS: Kind("0|1", lambda text: _flags("1", "0").parse(text).cast(pa.int64())),
    WHOLE: Kind(r"[-+]?\d+", _whole),
    PLAIN: Kind(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)", _plain, (POINT,)),
    POINT: _marked("."),
    COMMA: _marked(","),
    **{n: k for order, pattern in dates.ORDERS.items() for n, k in _dates(order, pattern).items()},
    "times of day": Kind(dates.CLOCK, functools.partial(dates.parse_clock, pa.time32("s"))),
    "precise times of day": Kind(
        dates.CLOCK, functools.partial(dates.parse_clock, pa.time64("ns"))
    ),
    UNCLEAR_DATES: _same(dates.LIKE_A_DATE),
}
"""In order of preference."""

LABEL_KINDS = TRUTH, CROSSES, ANSWERS, BITS
"""All that a column may turn out to be if it is declared to hold labels."""


def wider(kind: str) -> tuple[str, ...]:
    """Return the kinds that hold all that one does, and more."""
    return (POINT,) if kind == WHOLE else KINDS[kind].implies if kind in KINDS else ()


def unit_of(cell: str) -> str:
    """Return the percent or currency sign before or after a number, or "" if there is none."""
    found = UNIT_OF_A_NUMBER.fullmatch(cell)
    return found[1] or found[2] if found else ""


def with_unit(number: str, unit: str) -> str:
    """Return the pattern of a number with this unit, if any, before or after it."""
    sign = unit.replace("$", "[$]")
    return f"[-+−]?{sign}{GAP}(?:{number})|(?:{number}){GAP}{sign}" if unit else number


def without_unit(text: pa.Array, unit: str) -> pa.Array:
    """Raise `ValueError` unless every cell has the unit."""
    _require(text, with_unit(".+", unit))
    return pc.replace_substring_regex(
        text, f"{GAP}{unit.replace('$', '[$]')}{GAP}", "", max_replacements=1
    )


def number_in(cell: str, decimal: str = ".") -> float | None:
    """Return the number in one cell, by the given decimal mark or else by the other."""
    cell = cell.replace(unit_of(cell.strip()), "").strip()
    for mark in decimal, OTHER_MARK[decimal]:
        if KINDS[POINT if mark == "." else COMMA].regex.fullmatch(cell):
            plain = re.sub(f"[{OTHER_MARK[mark]}{SPACES}]", "", cell)
            return float(plain.replace(",", ".").replace("−", "-"))
    return None
