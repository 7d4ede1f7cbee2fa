"""Making a table fit to estimate from: numbers cut, and ids and constants known."""

from dataclasses import dataclass

from gpuctx.context.context import Context, with_cuts
from gpuctx.selection.discretize import find_cuts, with_cut_decisions
from gpuctx.selection.survey import surveys
from gpuctx.summaries.partition import Partition, partition


@dataclass(frozen=True)
class Prepared:
    context: Context  # cut, but for its ids, which a cut would pass off as measurements
    classes: Partition  # of that context
    uncut_classes: int
    ids: tuple[str, ...]
    constants: tuple[str, ...]


def prepare(context: Context, *, cut_decisions: bool = True, cut_ids: bool = False) -> Prepared:
    context = with_cut_decisions(context) if cut_decisions else context
    classes = uncut = partition(context)
    found = list(surveys(uncut))
    ids = () if cut_ids else tuple(survey.name for survey in found if survey.is_id)
    if cuts := find_cuts(survey for survey in found if survey.name not in ids):
        context = with_cuts(context, cuts)
        classes = partition(context)
    constants = tuple(survey.name for survey in found if survey.is_constant)
    return Prepared(context, classes, len(uncut), ids, constants)
