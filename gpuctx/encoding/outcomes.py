"""Decisions' values, and the yes-or-no events that they give."""

import contextlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuctx.encoding.blocks import Block
from gpuctx.encoding.codes import encoded, with_levels
from gpuctx.encoding.columns import Coded, names_of
from gpuctx.encoding.keys import Keys, Unpacked, concatenate, layout_of
from gpuctx.errors import InputError, listing
from gpuctx.limits import MAX_DECISION_VALUES
from gpuctx.names import loosely
from gpuctx.results.text import label
from gpuctx.runtime.backend import HOST, Array, to_host

FEW_LEVELS = 16


def joint_values(block: Block, coded: Sequence[Coded] | None = None) -> tuple[Keys, Array | None]:
    """Return the combinations of decisions in a block, and the one that each counted row has.

    Some combinations may belong to no row. With no decision there is one, and no labels.
    They are few, so they are kept on the host. Give the decisions' codes if they are at hand.
    """
    if not block.decisions:
        return Keys((), (), layout_of(()), np.zeros((1, 1), np.uint64)), None
    coded = encoded(block.decisions, block.kernels) if coded is None else coded
    names, coded = names_of(block.decisions), with_levels(coded, block.kernels)
    if len(names) == 1 and len(levels := coded[0].levels[0]) <= FEW_LEVELS:
        words = np.arange(len(levels), dtype=np.uint64)[:, None]  # its codes will do for labels
        return Keys(names, (levels,), layout_of((levels.bits,)), words), block.kept(
            coded[0].labels()
        )
    return _grouped(block.packed(Unpacked.of(names, coded, block.length)), block)


def occurring_values(block: Block) -> Keys:
    """Return the combinations of decisions that a block's counted rows have."""
    return _grouped(block.keys(block.decisions), block)[0]


def _grouped(keys: Keys, block: Block) -> tuple[Keys, Array]:
    keys, labels, _ = keys.distinct(block.kernels)
    check_decisions(keys)
    return keys.at(HOST), labels


def joined_decisions(parts: Sequence[Keys]) -> tuple[Keys, list[np.ndarray]]:
    """Return the combinations that any part has, and where each part's own stand among them."""
    joint, renumbered, _ = concatenate(parts).distinct()
    check_decisions(joint)
    return joint, np.split(renumbered, np.cumsum([len(part) for part in parts[:-1]]))


def check_decisions(joint: Keys) -> None:
    if len(joint) <= MAX_DECISION_VALUES:
        return
    for column, name in enumerate(joint.names):
        if len(np.unique(to_host(joint.codes(column)))) > MAX_DECISION_VALUES:
            raise InputError(
                f"decision {name!r} has over {MAX_DECISION_VALUES:,} distinct values, the limit "
                "for counting; group them into intervals, or choose another decision"
            )


@dataclass(frozen=True)
class Outcomes:
    """The outcomes' names, and for each the combinations of decisions in which it holds."""

    names: tuple[Any, ...]
    members: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, joint: Keys) -> "Outcomes":
        """Return the outcomes, given the combinations of decisions that occur."""
        check_decisions(joint)
        names: list[Any] = []
        members: list[np.ndarray] = []
        for column, (decision, levels) in enumerate(zip(joint.names, joint.levels, strict=True)):
            codes = joint.codes(column)
            present = levels.in_order(np.unique(codes))
            values = levels.values.take(present).to_pylist()
            events = [np.flatnonzero(codes == code) for code in present]
            if levels.are_binary(present):
                values, events = [True], [events[-1] if values[-1] else np.zeros(0, np.int64)]
            names += values if len(joint.names) == 1 else [(decision, value) for value in values]
            members += events
        return cls(tuple(names), tuple(members))

    def find(self, outcome: object) -> list[int]:
        """Return the position of an outcome, given by value or as text; of all, given None."""
        if not self.names:
            raise InputError("there is no decision to give evidence about; name one")
        if outcome is None:
            return list(range(len(self.names)))
        if isinstance(outcome, Hashable):
            position = {name: at for at, name in enumerate(self.names)}.get(outcome)
            if position is not None:
                return [position]
        wanted = label(outcome).strip()
        for fold in str, loosely, _as_float32:
            found = [
                position
                for position, name in enumerate(self.names)
                if fold(wanted) in map(fold, _spellings(name))
            ]
            if len(found) == 1:
                return found
        choices = listing(map(label, self.names))
        raise InputError(f"unknown outcome {wanted!r}; choose from: {choices}")

    def find_one(self, outcome: object) -> int:
        """Return the position of an outcome, which may be None only if there is no other."""
        first, *others = self.find(outcome)
        if others:
            raise InputError(f"name one outcome; choose from: {listing(map(label, self.names))}")
        return first


def _as_float32(text: str) -> str:
    """Write a number one way, so that `+1` finds 1, and 0.1 a float32 of it."""
    column, equals, value = loosely(text).rpartition("=")
    with contextlib.suppress(ValueError), np.errstate(over="ignore"):
        number = float(value)
        value = str(int(number) if number.is_integer() else np.float32(number))
    return column + equals + value


def _spellings(name: Any) -> list[str]:
    if isinstance(name, tuple):
        return [f"{name[0]} = {spelling}" for spelling in _spellings(name[1])]
    return ["true", "1"] if name is True else [label(name), str(name)]
