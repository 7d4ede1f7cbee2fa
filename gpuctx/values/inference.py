"""Finding the kind that fits all of a column of text, which may arrive in batches."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.defaults import MOST_DECISION_VALUES
from gpuctx.errors import InputError, listing
from gpuctx.values import dates
from gpuctx.values.cells import Conventions, entries, tidy_text
from gpuctx.values.kinds import (
    ANSWERS,
    BITS,
    COMMA,
    CROSSES,
    EXACT_IN_A_FLOAT,
    KINDS,
    LABEL_KINDS,
    NUMBERS,
    PLAIN,
    POINT,
    TEXT,
    UNCLEAR_DATES,
    WHOLE,
    matching,
    unit_of,
    with_unit,
)
from gpuctx.values.readings import SAMPLED_CELLS, Cells, Reading
from gpuctx.values.spellings import (
    MOST_LABELS,
    aliases_of_answers,
    aliases_of_labels,
    lookalikes,
    warn_of_case,
)

GLANCED_CELLS = 8
FEW_LABELS = 256
NO_TEXT = pa.nulls(0, pa.large_string())
NEARLY_A_NUMBER = re.compile(r"[-+−(]?[$€£¥]?[- ]?\d[\d., ]*( ?[$€£¥%]| [a-zA-Zµ°/]{1,4}|[-)])?")


@dataclass
class Clues:
    """What the cells seen so far allow a column to be. Those of two batches can be joined."""

    conventions: Conventions
    kinds: list[str]
    is_labels: bool = False  # it is known not to be numbers or dates
    is_verbatim: bool = False  # no label may stand for another
    is_decision: bool = False
    is_filled: bool = False
    has_empty: bool = False
    unit: str = ""  # the percent or currency sign in the first filled cell
    example: str | None = None  # the first with a point or comma, or the first of all for dates
    stray: str | None = None  # what first kept a column that is nearly numbers from being so
    # Every cell, until there are too many that differ. Numbers and dates seldom need them.
    labels: pa.Array | None = field(default_factory=lambda: NO_TEXT)
    dropped_labels_early: bool = False  # since it seemed to be numbers or dates

    @classmethod
    def start(cls, conventions: Conventions, only_labels: bool) -> "Clues":
        excluded = {".": [COMMA], ",": [PLAIN, POINT], None: []}[conventions.decimal]
        kinds = LABEL_KINDS if only_labels else [k for k in KINDS if k not in (BITS, *excluded)]
        return cls(conventions, list(kinds), only_labels)

    @property
    def are_complete(self) -> bool:
        """Whether no more cells could change the reading."""
        return not self.kinds and self.labels is None

    def glance(self, cells: pa.ChunkedArray) -> None:
        """Rule out kinds by the first few cells, which settles most columns of text."""
        gaps, could_count = self.conventions.gaps(among_numbers=True), self._could_count
        first = [cell.strip() for cell in cells[:GLANCED_CELLS].to_pylist() if cell]
        for cell in (first := [cell for cell in dict.fromkeys(first) if cell not in gaps]):
            self._fill(cell)
            bare = cell.replace(self.unit, "").strip() if self.unit else cell
            self.kinds = [kind for kind in self.kinds if KINDS[kind].regex.fullmatch(bare)]
        if could_count and not self.kinds:
            self.stray = (
                self._stray_among(entries(cells[:SAMPLED_CELLS]))
                if _nearly_numbers(first)
                else None
            )

    def see_kinds(self, cells: pa.ChunkedArray) -> dict[str, pa.Array]:
        """Take in more cells, and return their `entries` as the first kind that they fit."""
        if not self.kinds:
            return {}
        text, could_count = Cells(entries(cells), self.conventions), self._could_count
        if not self.is_filled and len(filled := text.tidy.drop_null()):
            self._fill(filled[0].as_py())
        text.unit, parsed, implied = self.unit, {}, set[str]()
        for kind in self.kinds:
            if kind not in implied:
                with contextlib.suppress(ValueError):
                    parsed[kind] = text.parsed(kind)
                    implied.update(_implied(kind, parsed[kind]))
        self.kinds = [kind for kind in self.kinds if kind in parsed or kind in implied]
        if CROSSES in self.kinds:
            self.has_empty |= bool(cells.null_count or parsed[CROSSES].false_count)
        if self.example is None and (UNCLEAR_DATES in self.kinds or COMMA in parsed):
            wanted = ".+" if UNCLEAR_DATES in self.kinds else ".*[.,].*"
            found = text.tidy.filter(matching(text.tidy, wanted))
            self.example = found[0].as_py() if len(found) else None
        if could_count and not self.kinds:
            self.stray = self._stray_among(text.raw)
        return dict(list(parsed.items())[:1])

    def see_labels(self, text: pa.Array | None) -> None:
        """Take in more text. None stands for too much to tell apart."""
        if self.labels is None:
            return
        most = FEW_LABELS if self.kinds else MOST_LABELS
        if text is not None and (len(self.labels) or len(text) > most):
            text = pc.unique(pa.concat_arrays([self.labels, text]))
        self.labels = text if text is not None and len(text) <= most else None
        self.dropped_labels_early = self.labels is None and bool(self.kinds)

    def wants_labels_again(self) -> bool:
        """Whether it turned out to be text after all. If so, its labels start afresh."""
        if is_wanted := self.dropped_labels_early and not self.kinds:
            self.labels, self.dropped_labels_early = NO_TEXT, False
        return is_wanted

    def join(self, later: "Clues") -> None:
        self.kinds = [kind for kind in self.kinds if kind in later.kinds]
        if self.is_filled and later.is_filled and self.unit != later.unit:
            self.kinds = []
        self.unit = self.unit if self.is_filled else later.unit
        self.is_filled |= later.is_filled
        self.has_empty |= later.has_empty
        self.example, self.stray = self.example or later.example, self.stray or later.stray
        self.see_labels(later.labels)
        self.dropped_labels_early |= later.dropped_labels_early

    @property
    def kind(self) -> str:
        """The first kind that fits. Numbers that fit either decimal mark may yet need the other."""
        kinds = [k for k in self.kinds if self.is_filled and (k != CROSSES or self.has_empty)]
        kind = next(iter(kinds), TEXT)
        rival = kind.replace(dates.DAY_FIRST, dates.MONTH_FIRST)
        return UNCLEAR_DATES if rival != kind and rival in kinds else kind

    @property
    def marks(self) -> set[str]:
        """The decimal marks by which every cell is a number."""
        return {mark for mark, kind in ((".", POINT), (",", COMMA)) if kind in self.kinds}

    @property
    def needs_other_columns(self) -> bool:
        """Whether only those can show what a point or comma means."""
        return self.kind in (PLAIN, POINT) and len(self.marks) == 2 and bool(self.example)

    def allow(self, guess: Reading) -> bool:
        """Whether the cells so far are as they were guessed to be."""
        return guess.kind == (TEXT if self.kind == UNCLEAR_DATES else self.kind)

    def reading(self, name: str, others: Iterable["Clues"] = (), warn: bool = False) -> Reading:
        """Settle on a reading, given the clues of the table's other columns."""
        kind = self._by_other_columns(name, others) if self.needs_other_columns else self.kind
        notes, aliases = list(self._notes(name)), {}
        kind = TEXT if kind == UNCLEAR_DATES else kind
        if kind in (TEXT, ANSWERS) and (alike := self._lookalikes()):
            if not self.is_verbatim:
                aliases = (aliases_of_labels if kind == TEXT else aliases_of_answers)(alike)
            if aliases and kind == TEXT:
                pairs = listing((f"{old!r} as {new!r}" for old, new in aliases.items()), 4)
                notes.append(f"Column {name!r} reads {pairs}; to keep them apart, pass --nominal.")
            if warn:
                warn_of_case(name, [label for label in alike if label not in aliases])
        few = self.is_decision and kind != TEXT and self.labels is not None
        few = few and len(self._tidy(self.labels, True)) <= MOST_DECISION_VALUES
        unit = self.unit if kind in NUMBERS else ""
        fits_either_mark = len(self.marks) == 2 and kind != WHOLE
        return Reading(kind, self.conventions, unit, aliases, few, fits_either_mark, tuple(notes))

    @property
    def _could_count(self) -> bool:
        return any(kind in NUMBERS for kind in self.kinds)

    def _fill(self, cell: str) -> None:
        """The first filled cell shows what unit all must have."""
        if not self.is_filled:
            self.is_filled, self.unit = True, unit_of(cell)
            self.kinds = [kind for kind in self.kinds if kind in NUMBERS or not self.unit]

    def _lookalikes(self) -> list[str]:
        cells = [] if self.labels is None else lookalikes(filter(None, self.labels.to_pylist()))
        return cells and self._tidy(pa.array(cells, pa.large_string()), False).to_pylist()

    def _tidy(self, text: pa.Array, among_numbers: bool) -> pa.Array:
        return pc.unique(tidy_text(text, self.conventions.gaps(among_numbers))).drop_null()

    def _notes(self, name: str) -> Iterable[str]:
        if self.kind == UNCLEAR_DATES:
            yield (
                f"Column {name!r} is read as text, because dates such as {self.example!r} could be "
                "read in more than one way; write them as 2024-12-31."
            )
        elif self.kind == CROSSES:
            yield f"In column {name!r}, x is read as true and an empty cell as false."
        elif self.kind == TEXT and (stray := self._stray()):
            number = f"a number with {self.unit}" if self.unit else "a number"
            yield f"Column {name!r} is read as text, because {stray[:60]!r} is not {number}."

    def _stray(self) -> str | None:
        """Going by all the labels, where they are known, gives the same in any batches."""
        if self.labels is None or self.is_labels:
            return self.stray
        first = filter(None, self.labels[:GLANCED_CELLS].to_pylist())
        return self._stray_among(self.labels) if _nearly_numbers(first) else None

    def _stray_among(self, text: pa.Array) -> str | None:
        distinct = self._tidy(text, among_numbers=True)
        marks = [COMMA] if self.conventions.decimal == "," else [POINT, COMMA]
        patterns = (with_unit(KINDS[kind].pattern, self.unit) for kind in marks)
        others = min((distinct.filter(pc.invert(matching(distinct, p))) for p in patterns), key=len)
        few = len(others) <= max(min(2, len(distinct) - len(others) - 1), len(distinct) / 10)
        are_near = all(map(NEARLY_A_NUMBER.fullmatch, others[:100].to_pylist()))
        return pc.min(others).as_py() if len(others) and (few or are_near) else None

    def _by_other_columns(self, name: str, others: Iterable["Clues"]) -> str:
        shown = {mark for other in others if len(other.marks) == 1 for mark in other.marks}
        has_comma = "," in (self.example or "")
        # A point is too often decimal to be read as thousands on another column's word.
        if shown == {"."} or not (has_comma or shown):
            return self.kind
        if shown == {","} and has_comma:
            return COMMA
        raise InputError(
            f"in column {name!r}, the {'comma' if has_comma else 'point'} in {self.example!r} may "
            "be decimal or mark thousands; name the decimal mark with --decimal (decimal=), or "
            "pass the column to --nominal"
        )


def _nearly_numbers(cells: Iterable[str]) -> bool:
    return any(NEARLY_A_NUMBER.fullmatch(cell.strip()) for cell in cells)


def _implied(kind: str, values: pa.Array) -> Iterable[str]:
    if kind != WHOLE:
        return KINDS[kind].implies
    ends = pc.min_max(values).as_py().values()
    return NUMBERS if all(abs(end or 0) < EXACT_IN_A_FLOAT for end in ends) else ()
