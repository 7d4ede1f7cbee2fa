"""Counts, means and co-moments, and how two sets of them add up."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from gpuctx.encoding.keys import match_columns
from gpuctx.encoding.levels import Levels, unite
from gpuctx.errors import InputError
from gpuctx.limits import MAX_TERMS
from gpuctx.runtime.backend import Array, Place, place_of
from gpuctx.summaries.moments.panels import GAP, NUMBER, Term

MAX_LEVELS = 256


@dataclass(frozen=True, eq=False, repr=False)
class Means:
    """The means of some terms.

    Each number is measured from an origin among its own values, which keeps the digits that a
    large mean would cost, and a missing one is held at that origin.
    """

    attributes: tuple[str, ...]
    decisions: tuple[str, ...]
    levels: Mapping[str, Levels]  # of each nominal column, but for those omitted
    omitted: frozenset[str]  # nominal columns of over MAX_LEVELS levels
    terms: Sequence[Term]
    count: int
    origin: np.ndarray
    offsets: np.ndarray  # the means less the origin

    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the numbers that have gaps, and of their GAP terms."""
        gaps = {name: at for at, (name, role) in enumerate(self.terms) if role == GAP}
        numbers = {name: at for at, (name, role) in enumerate(self.terms) if role == NUMBER}
        return np.array([numbers[name] for name in gaps], int), np.array([*gaps.values()], int)

    def present(self) -> np.ndarray:
        """Return the share of rows in which each term has a value."""
        numbers, gaps = self.gaps()
        shares = np.ones(len(self.terms))
        shares[numbers] -= self.offsets[gaps]
        return shares


@dataclass(frozen=True, eq=False, repr=False)
class Comoments(Means):
    """Means, and Σ (x − mean)(x − mean)ᵀ.

    Moving a term's missing numbers to another value adds a multiple of its GAP term to it.
    That is a linear map, so imputing can wait until every row has been seen.
    """

    matrix: Array

    def at(self, place: Place) -> "Comoments":
        return replace(self, matrix=place.put(self.matrix))

    def refilled(self, moves: np.ndarray) -> Array:
        """Return the co-moments after each term's missing numbers have moved by so much."""
        numbers, gaps = self.gaps()
        if not len(gaps):
            return self.matrix
        place = place_of(self.matrix)
        partners, factors = np.zeros(len(self.terms), np.int64), np.zeros(len(self.terms))
        partners[numbers], factors[numbers] = gaps, moves[numbers]
        matrix = self.matrix
        for _ in range(2):
            matrix = matrix + place.xp.take(matrix, place.put(partners), axis=1) * place.put(
                factors
            )
            matrix = matrix.T
        return matrix

    def moved_to(self, origin: np.ndarray) -> "Comoments":
        offsets = self.offsets + (self.origin - origin) * self.present()
        return replace(
            self, origin=origin, offsets=offsets, matrix=self.refilled(origin - self.origin)
        )

    def rearranged(self, own: Sequence[Term], terms: Sequence[Term]) -> "Comoments":
        """Rename the terms to `own`, then return the moments of `terms`. New ones are all 0."""
        if own == terms:
            return replace(self, terms=terms)
        place, position = place_of(self.matrix), {term: at for at, term in enumerate(own)}
        sources = np.array([position.get(term, -1) for term in terms], np.int64)
        matrix = place.zeros((len(terms), len(terms)), place.xp.float64)
        if own:
            known, matrix = place.put((sources >= 0).astype(np.float64)), self.matrix
            for _ in range(2):
                matrix = (place.xp.take(matrix, place.put(sources.clip(0)), axis=1) * known).T
        origin, offsets = (
            np.append(values, 0.0)[sources] for values in (self.origin, self.offsets)
        )
        return replace(self, terms=terms, origin=origin, offsets=offsets, matrix=matrix)


def check_terms(count: int) -> None:
    if count > MAX_TERMS:
        raise InputError(
            f"a matrix of {count:,} × {count:,} columns is past the limit of {MAX_TERMS:,} a side; "
            "use fewer attributes"
        )


def merge_comoments(parts: Sequence[Comoments]) -> Comoments:
    total = parts[0]
    with np.errstate(all="ignore"):  # an overflow is refused by name when the moments are used
        for part in parts[1:]:
            total = _add(*_with_common_terms(total, part))
    return total


def _add(first: Comoments, second: Comoments) -> Comoments:
    """Chan's update, about the origin of whichever side has more values."""
    place, count = place_of(first.matrix), first.count + second.count
    keeps = first.present() * first.count >= second.present() * second.count
    origin = np.where(keeps, first.origin, second.origin)
    first, second = first.moved_to(origin), second.moved_to(origin)
    step = second.offsets - first.offsets
    offsets = (first.offsets * first.count + second.offsets * second.count) / count
    between = place.put(step * np.sqrt(first.count * second.count / count))
    matrix = first.matrix + second.matrix + between[:, None] * between[None, :]
    return replace(first, count=count, offsets=offsets, matrix=matrix)


def _with_common_terms(first: Comoments, second: Comoments) -> tuple[Comoments, Comoments]:
    match_columns(first.attributes, second.attributes)
    match_columns(first.decisions, second.decisions)
    first, second = _as_numbers_too(first, second), _as_numbers_too(second, first)
    first, second = _as_labels_too(first, second), _as_labels_too(second, first)
    if mixed := {*first.levels, *first.omitted} ^ {*second.levels, *second.omitted}:
        raise InputError(
            f"column {min(mixed)!r} holds numbers in one table and labels in the other; "
            "give it one type"
        )
    omitted, levels, recodes = set(first.omitted | second.omitted), {}, {}
    for name in first.levels.keys() - omitted:
        levels[name], (_, recodes[name]) = unite(name, [first.levels[name], second.levels[name]])
    renamed = [
        (name, code if (recode := recodes.get(name)) is None else int(recode[code]))
        for name, code in second.terms
    ]
    union = list(dict.fromkeys([*first.terms, *renamed]))
    sizes = Counter(name for name, _ in union)
    omitted.update(name for name, size in sizes.items() if size > MAX_LEVELS)
    terms = [term for term in union if term[0] not in omitted]
    check_terms(len(terms))
    levels = {name: found for name, found in levels.items() if name not in omitted}
    common = replace(
        first.rearranged(first.terms, terms), levels=levels, omitted=frozenset(omitted)
    )
    return common, second.rearranged(renamed, terms)


def _as_numbers_too(own: Comoments, other: Comoments) -> Comoments:
    """Take a column of labels with no value at all for numbers, if the other side has those."""
    numeric = own.levels.keys() - {*other.levels, *other.omitted}
    present = {n for n, code in own.terms if n in numeric and own.levels[n].values[code].is_valid}
    if not (empty := numeric - present):
        return own
    renamed = [(name, GAP if name in empty else role) for name, role in own.terms]
    levels = {name: found for name, found in own.levels.items() if name not in empty}
    return replace(
        own.rearranged(renamed, renamed + [(name, NUMBER) for name in sorted(empty)]), levels=levels
    )


def _as_labels_too(own: Comoments, other: Comoments) -> Comoments:
    """Take a column with no value at all for labels, if that is what the other side holds."""
    numbers, gaps = own.gaps()
    empty = {own.terms[at][0] for at in numbers[own.offsets[gaps] == 1]}
    if not (empty := empty & {*other.levels, *other.omitted}):
        return own
    renamed = [
        (name, 0) if name in empty and role == GAP else (name, role) for name, role in own.terms
    ]
    terms = [(name, role) for name, role in renamed if name not in empty or role != NUMBER]
    missing = dict.fromkeys(empty, Levels(pa.nulls(1, pa.large_string()), nominal=True))
    return replace(own.rearranged(renamed, terms), levels={**own.levels, **missing})
