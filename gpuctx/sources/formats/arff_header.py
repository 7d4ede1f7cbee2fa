"""The declarations of an ARFF file, and its words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from gpuctx.errors import InputError
from gpuctx.limits import MOST_ARFF_LEVELS
from gpuctx.sources.formats.inputs import at_line, check_columns

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
WORD = rf"""{QUOTED}|[^\s,{{}}%'"][^\s,{{}}%]*"""
ISO_DATE = "yyyy-MM-dd'T'HH:mm:ss"

_TOKEN = re.compile(rf"({WORD}|[{{}}])|%.*|([^\s,])")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f",
    "a": "%p", "EEE": "%a", "EEEE": "%A", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z",
}  # fmt: skip


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str  # numeric, nominal, string or date
    levels: tuple[str, ...] = ()
    date_format: str = ""  # for strptime


def unquoted(word: str) -> str:
    if word[0] not in "'\"":
        return word
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), word[1:-1])


def read_header(lines: Iterable[str]) -> tuple[list[Attribute], int]:
    """Return the attributes, and the position of the line after `@data`."""
    attributes: list[Attribute] = []
    for at, line in enumerate(lines):
        if line.lstrip().lower().startswith("@relation"):
            continue
        found = _TOKEN.findall(line)
        if any(stray for _, stray in found):
            raise at_line(at, "a quote opens and is not closed")
        if not (words := [word for word, _ in found if word]):
            continue
        if words[0].lower() == "@data" and attributes and len(words) == 1:
            return attributes, at + 1
        if words[0].lower() != "@attribute" or len(words) < 3:
            raise at_line(at, f"'@attribute NAME TYPE' belongs here, not {line.strip()[:60]!r}")
        try:
            attributes.append(_attribute(unquoted(words[1]), words[2:]))
        except InputError as error:
            raise at_line(at, f"attribute {unquoted(words[1])!r} {error}") from None
        check_columns(len(attributes))
    raise InputError("it ends before the line '@data'")


def _attribute(name: str, words: list[str]) -> Attribute:
    kind = words[0].lower()
    if kind == "{":
        if words[-1] != "}" or {"{", "}"} & {*words[1:-1]}:
            raise InputError("must list its values between one '{' and one '}', on one line")
        if len(words) - 2 > MOST_ARFF_LEVELS:
            raise InputError(
                f"has {len(words) - 2:,} values, and the limit is {MOST_ARFF_LEVELS:,}"
            )
        return Attribute(name, "nominal", tuple(dict.fromkeys(map(unquoted, words[1:-1]))))
    if kind in ("numeric", "real", "integer"):  # a range may follow
        return Attribute(name, "numeric")
    if kind == "string":
        return Attribute(name, "string")
    if kind == "date":
        return Attribute(
            name, "date", date_format=_strptime(" ".join(map(unquoted, words[1:])) or ISO_DATE)
        )
    if kind == "relational":
        raise InputError("is relational: it holds a table in each cell; flatten it first")
    raise InputError(f"has the unknown type {words[0][:60]!r}")


def _strptime(java: str) -> str:
    def translated(match: re.Match[str]) -> str:
        if match[1] is not None:
            return match[1] or "'"
        if match[0] not in _DATE_FIELDS:
            raise InputError(f"has a date format with {match[0]!r}, which cannot be read")
        return _DATE_FIELDS[match[0]]

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", translated, java)
