"""Dates and times written as text."""

import contextlib

import pyarrow as pa
import pyarrow.compute as pc

MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"

CLOCK = r"(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?"
_TIME = rf"(?:,?[ T]{CLOCK} ?(?P<zone>Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"
_NAME = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?"
    "|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_YEAR, _MONTH, _DAY = r"(?P<year>\d{4})", rf"(?P<month>\d\d?|{_NAME})", r"(?P<day>\d\d?)"
_THEN = "(?:[-/. ]|[.,] )"

DAY_FIRST, MONTH_FIRST = "day first", "month first"
ORDERS = {
    "year first": f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_TIME}",
    DAY_FIRST: f"{_DAY}{_THEN}{_MONTH}{_THEN}{_YEAR}{_TIME}",
    MONTH_FIRST: f"{_MONTH}{_THEN}{_DAY}{_THEN}{_YEAR}{_TIME}",
}
LIKE_A_DATE = rf"(\d\d?[-/.](\d\d?|{_NAME})[-/.]\d\d(\d\d)?|\d{{4}}[-/.]\d\d?[-/.]\d\d?)([ T,].*)?"


def parse(pattern: str, kind: pa.DataType, text: pa.Array) -> pa.Array:
    """Rewrite the cells in ISO form, which Arrow reads and checks."""
    if pattern == ORDERS["year first"]:
        with contextlib.suppress(ValueError):
            text[:100].cast(kind)
            return text.cast(kind)
    parts = _parts(text, pattern)
    month = pc.ascii_lower(pc.utf8_slice_codeunits(parts["month"], 0, 3))
    named = pc.add(pc.index_in(month, pa.array(MONTHS)), 1).cast(pa.string())
    numbers = parts["year"], pc.coalesce(named, month), parts["day"]
    date = pc.binary_join_element_wise(*(pc.utf8_lpad(n, 2, "0") for n in numbers), "-")
    zone = pc.replace_substring(pc.ascii_upper(parts["zone"]), "UTC", "Z")
    whole = pc.binary_join_element_wise(date, " ", _clock(parts), zone, "")
    return pc.ascii_rtrim(whole, " ").cast(kind)


def parse_clock(kind: pa.DataType, text: pa.Array) -> pa.Array:
    moments = pc.binary_join_element_wise("1970-01-01", _clock(_parts(text, CLOCK)), " ")
    return moments.cast(pa.timestamp(kind.unit)).cast(kind)


def _parts(text: pa.Array, pattern: str) -> dict[str, pa.Array]:
    found = pc.extract_regex(text.cast(pa.string()), f"(?i)^{pattern}$")
    if found.null_count > text.null_count:
        raise ValueError
    return dict(zip(found.type.names, found.flatten(), strict=True))


def _clock(parts: dict[str, pa.Array]) -> pa.Array:
    """Return the time on a 24-hour clock, or nothing where there is none."""
    hours = pc.utf8_lpad(parts["hour"], 1, "0").cast(pa.int32())
    half = pc.ascii_lower(parts["half"])
    hours = pc.if_else(pc.and_(pc.equal(hours, 12), pc.not_equal(half, "")), 0, hours)
    hours = pc.if_else(pc.equal(half, "pm"), pc.add(hours, 12), hours)
    clock = pc.binary_join_element_wise(
        pc.utf8_lpad(hours.cast(pa.string()), 2, "0"), parts["rest"], ""
    )
    return pc.if_else(pc.equal(parts["rest"], ""), "", clock)
