"""Making a table fit to estimate from: numbers cut, and ids and constants known."""

from dataclasses import dataclass
from typing import Any

from gpuctx.context.context import as_context
from gpuctx.selection.discretize import find_cuts, with_cut_decisions
from gpuctx.selection.survey import surveys
from gpuctx.summaries.partition import Partition, partition


@dataclass(frozen=True)
class Prepared:
    classes: Partition  # cut, but for its ids, which a cut would pass off as measurements
    uncut: Partition
    ids: tuple[str, ...]
    constants: tuple[str, ...]

    @property
    def informative(self) -> Partition:
        """The classes without the ids and constants."""
        aside = {*self.ids, *self.constants}
        kept = [name for name in self.classes.attributes if name not in aside]
        return self.classes.select(kept if aside else None)


def prepare(data: Any, *, cut_decisions: bool = True, cut_ids: bool = False) -> Prepared:
    """Prepare a context, or a partition, whose decisions are then taken as they are."""
    if cut_decisions and not isinstance(data, Partition):
        data = with_cut_decisions(as_context(data))
    uncut = partition(data)
    found = list(surveys(uncut))
    ids = () if cut_ids else tuple(survey.name for survey in found if survey.is_id)
    cuts = find_cuts(survey for survey in found if survey.name not in ids)
    constants = tuple(survey.name for survey in found if survey.is_constant)
    return Prepared(uncut.cut(cuts), uncut, ids, constants)
