"""Making a table fit to estimate from: numbers cut, and ids and constants known."""

from dataclasses import dataclass, replace
from typing import Any

from gpuctx.context.context import Context, as_context, in_fewer_passes, rows_of, with_cuts
from gpuctx.selection.binning import binned_classes
from gpuctx.selection.discretize import find_cuts, with_cut_decisions
from gpuctx.selection.survey import surveys
from gpuctx.summaries.counts.partition import Partition, partition


@dataclass(frozen=True)
class Prepared:
    classes: Partition  # cut, but for its ids, which a cut would pass off as measurements
    ids: tuple[str, ...]
    constants: tuple[str, ...]

    @classmethod
    def of(cls, uncut: Partition, cut_ids: bool = False, sampled: int | None = None) -> "Prepared":
        """`sampled` is the number of rows that the partition is of, if it is not of all."""
        found, seen = list(surveys(uncut)), (sampled or uncut.rows_read) / uncut.rows_read
        ids = (
            () if cut_ids else tuple(survey.name for survey in found if survey.names_objects(seen))
        )
        cuts = find_cuts(survey for survey in found if survey.name not in ids)
        return cls(uncut.cut(cuts), ids, tuple(s.name for s in found if s.is_constant))

    @property
    def informative(self) -> Partition:
        """The classes without the ids and constants."""
        aside = {*self.ids, *self.constants}
        kept = [name for name in self.classes.attributes if name not in aside]
        return self.classes.select(kept if aside else None)


def prepare(data: Any, *, cut_decisions: bool = True, exact_ids: bool = False) -> Prepared:
    """Prepare a context, or a partition, whose decisions are then taken as they are.

    A large table's numeric ids are left in fine bins, unless `exact_ids` is set. If the uncut rows
    are too many to hold, the ids and cuts come from a sample, and the classes, which are still
    exact, lack the ids.
    """
    if isinstance(data, Partition):
        return Prepared.of(partition(data))
    return in_fewer_passes(as_context(data), lambda own: _prepared(own, cut_decisions, exact_ids))


def _prepared(context: Context, cut_decisions: bool, exact_ids: bool) -> Prepared:
    context = with_cut_decisions(context) if cut_decisions else context
    uncut, sampled = binned_classes(rows_of(context), ids=not exact_ids)
    prepared = Prepared.of(uncut, sampled=sampled)
    if not sampled:
        return prepared
    kept = [name for name in context.attributes if name not in prepared.ids]
    classes = partition(with_cuts(context, prepared.classes.cuts), kept)
    return replace(
        prepared,
        classes=classes,
        constants=tuple(s.name for s in surveys(classes) if s.is_constant),
    )
