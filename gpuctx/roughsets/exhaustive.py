"""Every reduct.

A reduct is a minimal set that meets every clause: the attributes in which two classes that must
be told apart differ. Rather than compare all pairs, the search works with the clauses known so
far, tests each set that meets them on the table, and learns new clauses from those that fail.
"""

import numbers
from typing import Any

import numpy as np

from gpuctx.errors import InputError
from gpuctx.limits import MOST_CLASSES_FOR_REDUCTS
from gpuctx.roughsets.discernibility import Discerning, classes_of
from gpuctx.roughsets.transversals import members, minimal, search
from gpuctx.runtime.backend import HOST
from gpuctx.runtime.fallback import falls_back

DEFAULT_LIMIT = 10_000
STEPS_FOR_EACH_REDUCT = 100
TESTED_CLASSES_FOR_EACH_REDUCT = 2**13
PAIRS_EXAMINED = 1024
CLAUSES_LEARNT = 32
FEWEST_FAILURES = 32


@falls_back
def reducts(context: Any, *, limit: int = DEFAULT_LIMIT) -> list[tuple[str, ...]]:
    """Return every reduct, shortest first, or raise `InputError`: the list is never cut short.

    Args:
        limit: The most that there may be. The work allowed grows with it.
    """
    if isinstance(limit, bool) or not isinstance(limit, numbers.Integral) or limit < 1:
        raise InputError(f"limit must be a whole number from 1, not {limit!r}")
    classes = classes_of(context)
    size = f"{len(classes):,} classes × {len(classes.attributes):,} attributes"
    too_large = f"a table of {size} is too large to search for all its reducts"
    if len(classes) > MOST_CLASSES_FOR_REDUCTS:
        raise InputError(f"{too_large}; use reduct, which finds one")

    test, effort = Discerning.of(classes), max(int(limit), DEFAULT_LIMIT)
    steps, tests = effort * STEPS_FOR_EACH_REDUCT, effort * TESTED_CLASSES_FOR_EACH_REDUCT
    found, clauses, complete = set[int](), list[int](), False
    while not complete:
        learnt, failures = list[int](), 0
        steps -= len(clauses)
        for candidate in search(clauses):
            steps -= 1
            if candidate is not None and candidate not in found:
                if all(clause & candidate for clause in learnt):
                    tests -= max(len(classes), 2**11)
                    learnt += (missed := _missed_clauses(test, candidate))
                    if not missed:
                        found.add(candidate)
                failures += candidate not in found
            if len(found) > limit or min(steps, tests) < 0:
                cause = f"there are over {limit:,} reducts" if len(found) > limit else too_large
                raise InputError(f"{cause}; use reduct, which finds one, or raise limit")
            if failures > FEWEST_FAILURES + len(found):  # time to start again, knowing more
                break
        clauses, complete = minimal(clauses + learnt), not learnt
    ordered = sorted((list(members(bits)) for bits in found), key=lambda cs: (len(cs), cs))
    return [tuple(classes.attributes[column] for column in columns) for columns in ordered]


def _missed_clauses(test: Discerning, candidate: int) -> list[int]:
    """Return some of the shortest clauses that a set misses: none if it loses nothing."""
    rows = test.rows.by(list(members(candidate)))
    xp = rows.place.xp
    strays = xp.nonzero(rows.marks != xp.take(xp.take(rows.marks, rows.firsts), rows.labels))[0]
    if not strays.shape[0]:
        return []
    strays = strays[:: strays.shape[0] // PAIRS_EXAMINED + 1]
    partners = xp.take(rows.firsts, xp.take(rows.labels, strays))
    ours, theirs = (rows.keys.take(side).at(HOST).code_matrix() for side in (strays, partners))
    differences = ours != theirs
    shortest = np.argsort(differences.sum(axis=1), kind="stable")[:CLAUSES_LEARNT]
    packed = np.packbits(differences[shortest], axis=1, bitorder="little")
    return minimal(int.from_bytes(row.tobytes(), "little") for row in packed)
