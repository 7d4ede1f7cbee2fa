"""Turning a column of text into values, once its kind is known."""

import contextlib
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.values.cells import Conventions, entries, spread, tidy_text
from gpuctx.values.kinds import ANSWERS, CROSSES, KINDS, NUMBERS, PLAIN, TEXT, WHOLE, without_unit

SAMPLED_CELLS = 1000


@dataclass
class Cells:
    """Some cells of text, which are tidied at most once, however many kinds are tried."""

    raw: pa.Array
    conventions: Conventions
    unit: str = ""

    @functools.cached_property
    def tidy(self) -> pa.Array:
        return tidy_text(self.raw, self.conventions.gaps(among_numbers=True))

    def parsed(self, kind: str) -> pa.Array:
        """Return values, or raise `ValueError` if some cell is not of this kind."""
        parse = KINDS[kind].parse
        if kind == CROSSES:  # nothing but an empty cell is false
            return parse(tidy_text(self.raw, [""]))
        if len(self.raw) > SAMPLED_CELLS:  # a cast is slow to fail, so a sample is tried first
            sample = self.raw[:: len(self.raw) // 100]
            Cells(sample, self.conventions, self.unit).parsed(kind)
            if kind in (WHOLE, PLAIN) and self.conventions.missing is None and not self.unit:
                with contextlib.suppress(ValueError):  # tidying would take longer than parsing
                    parse(sample)
                    return parse(self.raw)
        return parse(without_unit(self.tidy, self.unit) if self.unit else self.tidy)


@dataclass(frozen=True)
class Reading:
    """How one column's text becomes values. Equal readings give equal values."""

    kind: str = TEXT
    conventions: Conventions = field(default_factory=Conventions)
    unit: str = ""  # the percent or currency sign of its numbers
    aliases: Mapping[str, str] = field(default_factory=dict)  # labels that stand for others
    has_few_values: bool = False  # known only of a decision
    fits_either_mark: bool = field(default=False, compare=False)
    notes: tuple[str, ...] = field(default=(), compare=False)

    @property
    def changes_nothing(self) -> bool:
        return self.kind == TEXT and self.conventions.missing is None and not self.aliases

    def convert(self, cells: pa.ChunkedArray, parsed: pa.Array | None = None) -> pa.ChunkedArray:
        """Return values, or tidy text. Raise `ValueError` if some cell is not of this kind.

        Give the `entries` as values if they are at hand.
        """
        if self.kind in (TEXT, ANSWERS):
            return spread(self._labels(entries(cells)), cells, encoded=True)
        if parsed is None:
            parsed = Cells(entries(cells), self.conventions, self.unit).parsed(self.kind)
        if self.kind == CROSSES:
            return spread(parsed, cells).fill_null(False)
        if self.kind in NUMBERS:
            parsed = self.conventions.without_gap_values(parsed)
        if self.kind == WHOLE and len(parsed) < len(cells):
            with contextlib.suppress(pa.ArrowInvalid):
                parsed = parsed.cast(pa.int8())  # an eighth of the memory, for codes and flags
        return spread(parsed, cells)

    def _labels(self, text: pa.Array) -> pa.Array:
        text = tidy_text(text, self.conventions.gaps(among_numbers=False))
        if not self.aliases:
            return text
        found = pc.index_in(text, pa.array(list(self.aliases), text.type))
        return pc.coalesce(pa.array(list(self.aliases.values()), text.type).take(found), text)
