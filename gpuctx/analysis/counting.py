"""The counts that an analysis rests on: all the classes or, if too many, enough of them."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gpuctx.context.context import Context, is_scanned, rows_of, with_cuts
from gpuctx.errors import InputError, TooManyClassesError
from gpuctx.runtime.fallback import falls_back
from gpuctx.selection.attributes import selection_of
from gpuctx.selection.binning import binned_classes
from gpuctx.selection.discretize import with_cut_decisions
from gpuctx.selection.preparation import Prepared
from gpuctx.summaries.counts.margins import Margins
from gpuctx.summaries.counts.partition import Partition, partition_rows, partitions
from gpuctx.summaries.counts.splits import by_decisions
from gpuctx.summaries.sampling import room_for


@dataclass(frozen=True)
class Counts:
    uncut: Partition  # but for fine bins, with the column to split by; of any sample
    sampled: int | None  # rows
    prepared: Prepared  # from `uncut`
    examined: tuple[str, ...]
    whole: Partition | None  # by the examined attributes, unless there is a sample
    shown: Partition  # exact, by the selected attributes
    margins: Margins  # exact, of the examined attributes, by the decisions as `shown` has them

    @classmethod
    def of(
        cls, context: Context, outcome: Any, attributes: Sequence[str] | None, split_by: str | None
    ) -> "Counts":
        """The context has only the attributes asked about, if any are, and the one to split by."""
        automatic, asked = attributes is None, context.select(attributes).attributes
        cut = with_cut_decisions(context)
        context = context if cut is context or _is_a_value(outcome, context) else cut
        apart = [split_by] if split_by and split_by not in asked else []
        uncut, sampled = binned_classes(rows_of(context), exact=[split_by] if split_by else [])
        prepared = Prepared.of(uncut.select(asked if apart else None), not automatic, sampled)
        if sampled or not automatic:  # what is constant in a sample need not be so
            prepared = replace(prepared, constants=())
        classes = prepared.informative
        examined = classes.attributes
        selected = selection_of(classes) if automatic and context.decisions else examined
        if not sampled:
            shown = classes.select(selected if selected != examined else None)
            return cls(uncut, None, prepared, examined, classes, shown, classes.margins)
        rows = rows_of(with_cuts(context, classes.cuts).select(examined))
        subsets = [[examined.index(name) for name in selected] if context.decisions else []]
        found = partitions(rows, subsets + [[at] for at in range(len(examined))])
        shown, *singles = (by_decisions(one, range(len(one.decisions))) for one in found)
        margins = Margins.joined([one.margins for one in singles]) if singles else shown.margins
        return cls(uncut, sampled, prepared, examined, None, shown, margins)

    @property
    def in_bins(self) -> list[str]:
        """The attributes whose numbers were counted in fine bins."""
        return [name for name, levels in self.uncut.levels.items() if levels.bins is not None]

    @property
    def has_every_class(self) -> bool:
        """Whether `uncut` is sure to tell apart all the rows that its attributes do."""
        return not self.in_bins or len(self.uncut) == self.uncut.count


@dataclass
class ClassCount:
    """The number of distinct rows. Where that needs more columns, it is found only if asked for."""

    number: int | None = None
    context: Context | None = None  # if it is yet to be found

    @classmethod
    def of(cls, context: Context, counts: Counts) -> "ClassCount":
        if counts.sampled:
            return cls()
        if set(counts.uncut.attributes) != set(context.attributes):
            return cls(context=None if is_scanned(context) else context)
        return cls(len(counts.uncut) if counts.has_every_class else _count_classes(context))

    @property
    def value(self) -> int | None:
        if self.context is not None:
            with contextlib.suppress(InputError):  # a column that was not asked for may be unusable
                self.number = _count_classes(self.context)
            self.context = None
        return self.number

    def __reduce__(self) -> tuple[Any, ...]:
        return ClassCount, (self.value,)


@falls_back
def _count_classes(context: Context) -> int | None:
    """Return None if they do not fit in memory."""
    rows = rows_of(context)
    try:
        return len(partition_rows(rows, False, room_for(rows)))
    except TooManyClassesError:
        return None


def _is_a_value(outcome: Any, context: Context) -> bool:
    """Whether the outcome is one of the uncut decision's, which then must stay uncut."""
    if outcome is None:
        return False
    try:
        partition_rows(rows_of(context.select(()))).events.find(outcome)
    except InputError:
        return False
    return True
