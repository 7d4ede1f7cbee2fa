"""Minimal hitting sets, by Murakami and Uno's MMCS. Sets are the bits of Python integers."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

CLAUSES_COMPARED = 16


def members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def minimal(sets: Iterable[int]) -> list[int]:
    """Return the sets that contain no other, smallest first."""
    kept: list[int] = []
    for candidate in sorted(set(sets), key=lambda bits: (bits.bit_count(), bits)):
        if all(other & ~candidate for other in kept):
            kept.append(candidate)
    return kept


def search(clauses: list[int]) -> Iterator[int | None]:
    """Yield each minimal set that meets every clause, and None for each other step taken."""
    meets: dict[int, int] = defaultdict(int)
    for index, clause in enumerate(clauses):
        for element in members(clause):
            meets[element] |= 1 << index
    # The set so far; the elements that may join it; the clauses that it misses; and for each of
    # its elements, the clauses that no other meets.
    stack = [(0, -1, (1 << len(clauses)) - 1, list[int]())]
    while stack:
        chosen, allowed, missed, critical = stack.pop()
        yield None if missed else chosen
        if not missed:
            continue
        some = itertools.islice(members(missed), CLAUSES_COMPARED)
        options = min((clauses[index] & allowed for index in some), key=int.bit_count)
        allowed &= ~options
        for element in members(options):
            rest = ~meets[element]
            still = [own & rest for own in critical]
            if all(still):
                stack.append(
                    (chosen | 1 << element, allowed, missed & rest, [*still, missed & ~rest])
                )
            allowed |= 1 << element
