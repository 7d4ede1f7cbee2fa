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


def _whole(text: pa.Array) -> pa.Array:
    numbers = pc.ascii_ltrim(text, "+").cast(pa.int64())
    # 007 is a code, and not the same one as 7. Arrow would read 0x7 too.
    if pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 1)).true_count:
        raise ValueError
    return numbers


def _plain(text: pa.Array) -> pa.Array:
    numbers = text.cast(pa.float64())
    is_whole = pc.equal(numbers, pc.floor(numbers))
    whole = text.filter(is_whole)
    digits = pc.ascii_is_decimal(pc.ascii_ltrim(whole, "+-"))
    codes = pc.and_(pc.starts_with(whole, "0"), pc.greater(pc.binary_length(whole), 1))
    ids = pc.greater_equal(pc.abs(numbers.filter(is_whole)), float(EXACT_IN_A_FLOAT))
    if pc.and_(digits, pc.or_(codes, ids)).true_count:  # as floats, some would be one and the same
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
