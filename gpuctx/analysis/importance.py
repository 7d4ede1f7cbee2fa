"""How much each attribute matters, by four measures."""

import math
from typing import Any

import numpy as np

from gpuctx.context.context import Context, as_context
from gpuctx.defaults import LEAK_GAIN
from gpuctx.errors import InputError, listing
from gpuctx.kernels.portable import entropy
from gpuctx.linear.regression import System, linear_shares
from gpuctx.results.table import Table, objects
from gpuctx.roughsets.dependency import significances
from gpuctx.runtime.fallback import falls_back
from gpuctx.selection.preparation import prepare
from gpuctx.selection.scores import Scorer
from gpuctx.selection.survey import surveys
from gpuctx.summaries.counts.margins import Margins
from gpuctx.summaries.counts.partition import Partition
from gpuctx.summaries.moments.moments import Moments, moments


@falls_back
def importance(context: Any) -> Table:
    """Return a row for each attribute, in column order.

    `gain` is the share of the decision's entropy that the attribute removes for rows left out,
    and `mutual_information` the nats that it removes for the rows themselves. `significance` is
    how far γ falls without it, and `in_core` whether it falls at all. These see numbers cut into
    intervals, which `cuts` shows. `linear_share` is its share of R², and sees them uncut.
    """
    context = as_context(context)
    if not context.decisions:
        raise InputError("importance needs a decision; name one")
    classes = prepare(context, exact_ids=True).classes
    return importance_of(classes, classes.margins, significances(classes), measured(context))


def check_width(attributes: int, most: float) -> None:
    if attributes > most:
        raise InputError(
            f"with over {most:,} attributes it takes long; use gpuctx.pca or gpuctx.importance"
        )


def measured(context: Context, most: float = math.inf) -> Moments | InputError:
    """Return the moments, or why there are none. The other measures stand without them."""
    try:
        check_width(len(context.attributes), most)
        return moments(context)
    except InputError as error:
        return error


def importance_of(
    classes: Partition, margins: Margins, falls: np.ndarray, summary: Moments | InputError
) -> Table:
    """Rank the attributes of `margins`, given any partition of the same objects."""
    found, scorer = list(surveys(margins)), Scorer.of(classes.tally.totals[None, :])
    gains = np.array([scorer.score(survey.counts) + scorer.entropy for survey in found])
    left = np.array([entropy(survey.counts.T).sum() for survey in found])
    try:
        if isinstance(summary, InputError):
            raise summary
        system = System.of(summary)
        by_name, notes = linear_shares(system), list(system.features.notes)
        shares = np.array([by_name.get(name, 0.0) for name in margins.names])
    except InputError as error:
        shares = np.full(len(found), np.nan)
        notes = [f"No linear shares: {str(error).rstrip('.')}."]
    decided = classes.tally.decisions
    if codes := [
        name
        for column, (name, levels) in enumerate(zip(decided.names, decided.levels, strict=True))
        if not levels.nominal and len(np.unique(decided.codes(column))) > 2
    ]:
        notes.append(
            f"Linear shares take {listing(codes)} as a quantity; if it is codes, make it nominal."
        )
    columns = {
        "attribute": objects(margins.names),
        "gain": gains / (scorer.entropy or np.nan),
        "mutual_information": (scorer.entropy - left).clip(0) / classes.count,
        "significance": falls,
        "linear_share": shares,
        "in_core": falls > 0,
        "cuts": objects([", ".join(survey.levels.cut_labels) for survey in found]),
    }
    return Table.of(columns, classes.home, notes)


def possible_leaks(classes: Partition, margins: Margins, outcome: Any) -> tuple[str, ...]:
    """Return the attributes that alone explain most of a decision, or of the given outcome."""
    joint, found, leaks = classes.tally.decisions, list(surveys(margins)), set()
    views = [joint.codes(column) for column in range(len(joint.names))]
    if outcome is not None:
        views.append(
            np.isin(np.arange(len(joint)), classes.events.members[classes.events.find_one(outcome)])
        )
    for values in views:
        order = np.argsort(values, kind="stable")
        starts = np.unique(values[order], return_index=True)[1]
        scorer = Scorer.of(np.add.reduceat(classes.tally.totals[order], starts)[None, :])
        for survey in found:
            counts = np.add.reduceat(survey.counts[:, order], starts, axis=1)
            if scorer.entropy and scorer.score(counts) > (LEAK_GAIN - 1) * scorer.entropy:
                leaks.add(survey.name)
    return tuple(name for name in margins.names if name in leaks)
