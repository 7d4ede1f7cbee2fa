"""What a rule is made of: names, joined by AND, OR and NOT."""

import functools
import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from gpuctx.errors import InputError
from gpuctx.runtime.backend import Array, namespace


class Belief(NamedTuple):
    """A probability and its complement, kept apart so that neither is rounded to certainty."""

    true: Array
    false: Array


@dataclass(frozen=True)
class Compound:
    operator: str  # the name of the function that makes it
    parts: tuple["Evidence", ...]

    def __post_init__(self) -> None:
        if not self.parts:
            raise InputError(f"{self.operator} needs at least one piece of evidence")
        for part in self.parts:
            _check_evidence(part)

    def __str__(self) -> str:
        texts = [
            f"({p})" if isinstance(p, Compound) and len(p.parts) > 1 else str(p) for p in self.parts
        ]
        if self.operator == "negate":
            return f"NOT {texts[0]}"
        return (" AND " if self.operator == "all_of" else " OR ").join(texts)


Evidence: TypeAlias = str | Compound


def all_of(*evidence: Evidence) -> Compound:
    """Return the conjunction, whose prior and belief are the least of its parts'."""
    return Compound("all_of", evidence)


def any_of(*evidence: Evidence) -> Compound:
    """Return the disjunction, whose prior and belief are the greatest of its parts'."""
    return Compound("any_of", evidence)


def negate(evidence: Evidence) -> Compound:
    """Return the negation, whose prior and belief are the complements."""
    return Compound("negate", (evidence,))


def _check_evidence(evidence: object) -> None:
    if not isinstance(evidence, str | Compound):
        raise InputError(f"evidence must be a name, all_of, any_of or negate, not {evidence!r}")


def names_in(evidence: Evidence) -> Iterator[str]:
    if isinstance(evidence, str):
        yield evidence
    else:
        for part in evidence.parts:
            yield from names_in(part)


def belief_in(evidence: Evidence, beliefs: Mapping[str, Belief]) -> Belief:
    if isinstance(evidence, str):
        return beliefs[evidence]
    trues, falses = zip(*(belief_in(part, beliefs) for part in evidence.parts), strict=True)
    if evidence.operator == "negate":
        return Belief(falses[0], trues[0])
    xp = namespace(trues[0])
    first, second = (xp.minimum, xp.maximum)[:: 1 if evidence.operator == "all_of" else -1]
    return Belief(functools.reduce(first, trues), functools.reduce(second, falses))


@dataclass(frozen=True)
class Rule:
    """IF evidence THEN hypothesis.

    The hypothesis's odds are multiplied by `ls` when the evidence is certain, and by `ln` when it
    is certainly false. Either may be 0 or infinity.
    """

    evidence: Evidence
    hypothesis: str
    ls: float
    ln: float

    def __post_init__(self) -> None:
        _check_evidence(self.evidence)
        if not isinstance(self.hypothesis, str):
            raise InputError(f"a rule's hypothesis must be one name, not {self.hypothesis!r}")
        for name in "ls", "ln":
            ratio = getattr(self, name)
            if not (is_real(ratio) and ratio >= 0):
                raise InputError(
                    f"in the rule {self}, {name} is {ratio!r}; "
                    "it must be a number that is not negative"
                )
            object.__setattr__(self, name, float(ratio))

    def __str__(self) -> str:
        return f"IF {self.evidence} THEN {self.hypothesis}"


def is_real(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
