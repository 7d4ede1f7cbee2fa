"""Finding the kind that fits all of a column of text, which may arrive in pieces."""

import contextlib
import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError
from gpuctx.values import dates
from gpuctx.values.cells import Conventions, entries, spread, tidy_text
from gpuctx.values.kinds import (
    ANSWERS,
    BITS,
    COMMA,
    CROSSES,
    EXACT_IN_A_FLOAT,
    KINDS,
    LABEL_KINDS,
    PLAIN,
    POINT,
    TEXT,
    UNCLEAR_DATES,
    WHOLE,
    matching,
)

GLANCED_CELLS = 8
SAMPLED_CELLS = 1000
FEW_VALUES = 10
NUMBERS = WHOLE, PLAIN, POINT, COMMA
NEARLY_A_NUMBER = re.compile(r"[-+−(]?[$€£¥]?[- ]?\d[\d., ]*( ?[$€£¥%]| [a-zA-Zµ°/]{1,4}|[-)])?")


@dataclass(frozen=True)
class Reading:
    """How one column's text becomes values."""

    kind: str = TEXT
    conventions: Conventions = field(default_factory=Conventions)
    spellings: tuple[str, ...] = ()  # the one that each of yes and no gets
    note: str | None = None
    is_empty: bool = False
    has_few_values: bool = False
    fits_either_mark: bool = False

    @property
    def changes_nothing(self) -> bool:
        return self.kind == TEXT and self.conventions.missing is None

    def convert(self, cells: pa.ChunkedArray, parsed: pa.Array | None = None) -> pa.ChunkedArray:
        """Return values, or tidy text. Raise `ValueError` if some cell is not of this kind."""
        if self.kind in (TEXT, ANSWERS):
            text = tidy_text(entries(cells), self.conventions.gaps(among_numbers=False))
            for spelling in self.spellings:
                text = pc.if_else(matching(text, spelling), pa.scalar(spelling, text.type), text)
            return spread(text, cells, encoded=True)
        if parsed is None:
            parsed = _Text(entries(cells), self.conventions).parsed(self.kind)
        if (
            self.kind == WHOLE
            and len(parsed) < len(cells)
            and (pc.max(pc.abs(parsed.cast(pa.float64(), safe=False))).as_py() or 0) < 128
        ):
            parsed = parsed.cast(pa.int8())  # an eighth of the memory, for codes and flags
        values = spread(parsed, cells)
        if self.kind == CROSSES:
            return values.fill_null(False)
        return self.conventions.without_gap_values(values) if self.kind in NUMBERS else values


@dataclass
class _Text:
    raw: pa.Array
    conventions: Conventions

    @functools.cached_property
    def tidy(self) -> pa.Array:
        return tidy_text(self.raw, self.conventions.gaps(among_numbers=True))

    def parsed(self, kind: str) -> pa.Array:
        parse = KINDS[kind].parse
        if kind == CROSSES:  # nothing but an empty cell is false
            return parse(tidy_text(self.raw, [""]))
        if len(self.raw) > SAMPLED_CELLS:  # a cast is slow to fail, so a sample is tried first
            sample = self.raw[:: len(self.raw) // 100]
            _Text(sample, self.conventions).parsed(kind)
            if kind in (WHOLE, PLAIN) and self.conventions.missing is None:
                with contextlib.suppress(ValueError):  # tidying would take longer than parsing
                    parse(sample)
                    return parse(self.raw)
        return parse(self.tidy)


@dataclass
class Clues:
    """What the cells seen so far allow a column to be."""

    conventions: Conventions
    kinds: list[str]
    filled: bool = False
    has_empty: bool = False
    spellings: set[str] = field(default_factory=set)  # distinct cells, until over FEW_VALUES
    example: str | None = None  # the first with a point or comma, or the first of all for dates
    stray: str | None = None  # what keeps a column that is nearly numbers from being so

    @classmethod
    def start(cls, conventions: Conventions, labels: bool) -> "Clues":
        excluded = {".": [COMMA], ",": [PLAIN, POINT], None: []}[conventions.decimal]
        kinds = LABEL_KINDS if labels else [k for k in KINDS if k not in (BITS, *excluded)]
        return cls(conventions, list(kinds))

    def glance(self, cells: pa.ChunkedArray) -> None:
        """Rule out kinds by the first few cells, which settles most columns of text."""
        gaps = self.conventions.gaps(among_numbers=True)
        first = {cell.strip() for cell in cells[:GLANCED_CELLS].to_pylist() if cell} - {*gaps}
        could_count = any(kind in NUMBERS for kind in self.kinds)
        self.filled |= bool(first)
        for cell in first:
            self.kinds = [kind for kind in self.kinds if KINDS[kind].regex.fullmatch(cell)]
        if could_count and not self.kinds and any(map(NEARLY_A_NUMBER.fullmatch, first)):
            self._find_stray(_Text(entries(cells[:SAMPLED_CELLS]), self.conventions))

    def see(self, cells: pa.ChunkedArray) -> dict[str, pa.Array]:
        """Take in more cells, and return their `entries` as some of the kinds that they fit."""
        if self.kinds:
            self.glance(cells)
        if not self.kinds:
            return {}
        text, before = _Text(entries(cells), self.conventions), self.kinds
        parsed, implied = {}, set[str]()
        for kind in before:
            if kind not in implied:
                with contextlib.suppress(ValueError):
                    parsed[kind] = text.parsed(kind)
                    implied.update(_implied(kind, parsed[kind]))
        self.kinds = [kind for kind in before if kind in parsed or kind in implied]
        self.filled = self.filled or text.tidy.null_count < len(text.tidy)
        if CROSSES in self.kinds:
            self.has_empty |= bool(cells.null_count or parsed[CROSSES].false_count)
        for some in SAMPLED_CELLS, len(text.raw):
            if len(self.spellings) <= FEW_VALUES or ANSWERS in self.kinds:
                tidy = _Text(pc.unique(text.raw[:some]), self.conventions).tidy.drop_null()
                self.spellings.update(pc.unique(tidy)[: FEW_VALUES + 2].to_pylist())
        if self.example is None and (UNCLEAR_DATES in self.kinds or COMMA in parsed):
            wanted = ".+" if UNCLEAR_DATES in self.kinds else ".*[.,].*"
            self.example = next(
                iter(text.tidy.filter(matching(text.tidy, wanted))[:1].to_pylist()), None
            )
        if not self.kinds and any(kind in NUMBERS for kind in before):
            self._find_stray(text)
        return parsed

    def _find_stray(self, text: _Text) -> None:
        distinct = pc.unique(text.tidy).drop_null()
        marks = POINT if self.conventions.decimal != "," else COMMA
        others = distinct.filter(pc.invert(matching(distinct, KINDS[marks].pattern)))
        if marks == POINT:
            by_comma = distinct.filter(pc.invert(matching(distinct, KINDS[COMMA].pattern)))
            others = min(others, by_comma, key=len)
        few = len(others) <= max(min(2, len(distinct) - len(others) - 1), len(distinct) / 10)
        if len(others) and (few or all(map(NEARLY_A_NUMBER.fullmatch, others[:100].to_pylist()))):
            self.stray = others[0].as_py()

    def join(self, later: "Clues") -> None:
        self.kinds = [kind for kind in self.kinds if kind in later.kinds]
        self.filled |= later.filled
        self.has_empty |= later.has_empty
        self.spellings |= later.spellings
        self.example, self.stray = self.example or later.example, self.stray or later.stray

    @property
    def marks(self) -> set[str]:
        """The decimal marks by which every cell is a number."""
        return {mark for mark, kind in ((".", POINT), (",", COMMA)) if kind in self.kinds}

    def reading(self, name: str, shown: set[str]) -> Reading:
        """Settle on a kind, given the decimal marks that other columns show."""
        kinds = [k for k in self.kinds if self.filled and (k != CROSSES or self.has_empty)]
        kind, note = next(iter(kinds), TEXT), None
        if kind in (PLAIN, POINT) and len(self.marks) == 2 and self.example:
            kind = self._by_other_columns(name, kind, shown)
        rival = kind.replace(dates.DAY_FIRST, dates.MONTH_FIRST)
        if kind == UNCLEAR_DATES or (rival != kind and rival in kinds):
            kind, note = TEXT, (
                f"Column {name!r} is read as text, because dates such as {self.example!r} could be "
                "read in more than one way; write them as 2024-12-31."
            )  # fmt: skip
        elif kind == CROSSES:
            note = f"In column {name!r}, x is read as true and an empty cell as false."
        elif kind == TEXT and self.stray:
            note = f"Column {name!r} is read as text, because {self.stray[:60]!r} is not a number."
        spellings, few = _chosen_spellings(self.spellings), len(self.spellings) <= FEW_VALUES
        is_empty = bool(self.kinds) and not self.filled
        return Reading(
            kind,
            self.conventions,
            spellings * (kind == ANSWERS),
            note,
            is_empty,
            few and kind != TEXT,
            len(self.marks) == 2 and kind != WHOLE,
        )

    def _by_other_columns(self, name: str, kind: str, shown: set[str]) -> str:
        has_comma = "," in (self.example or "")
        # A point is too often decimal to be read as thousands on another column's word.
        if shown == {"."} or not (has_comma or shown):
            return kind
        if shown == {","} and has_comma:
            return COMMA
        raise InputError(
            f"in column {name!r}, the {'comma' if has_comma else 'point'} in {self.example!r} may "
            "be decimal or mark thousands; name the decimal mark with --decimal (decimal=), or "
            "pass the column to --nominal"
        )


def _implied(kind: str, values: pa.Array) -> Iterable[str]:
    if kind != WHOLE:
        return KINDS[kind].implies
    ends = pc.min_max(values).as_py().values()
    return NUMBERS if all(abs(end or 0) < EXACT_IN_A_FLOAT for end in ends) else ()


def _chosen_spellings(spellings: set[str]) -> tuple[str, ...]:
    """Return Yes if it occurs, or else yes, or else what does; and so for no."""
    ranked = sorted(spellings, key=lambda word: (word.istitle(), word.islower(), word))
    return tuple({word.lower(): word for word in ranked}.values())


def readings_of(fits: Mapping[str, Clues]) -> dict[str, Reading]:
    """Settle every column of one table."""
    shown = {mark for fit in fits.values() if len(fit.marks) == 1 for mark in fit.marks}
    return {name: fit.reading(name, shown) for name, fit in fits.items()}
