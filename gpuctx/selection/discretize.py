"""Cutting a context's numbers into intervals."""

import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gpuctx.context.columns import Columns, names_of
from gpuctx.context.context import Context, as_context, rows_of, with_cuts
from gpuctx.errors import InputError
from gpuctx.names import find_names
from gpuctx.selection.cuts import mdl_cuts, quantile_cuts, uniform_cuts
from gpuctx.selection.survey import Survey, surveys
from gpuctx.summaries.sampling import all_or_sample

METHODS = "auto", "mdl", "quantile", "uniform"
INTERVALS = 5
MOST_INTERVALS = 1000
MDL_FROM_ROWS = 2000
MOST_AUTOMATIC_CUTS = 15  # more would make an attribute too fine to be selected or read
MOST_DECISION_VALUES = 10  # a numeric decision with more is a measurement, not a list of codes
SURVEYED_CELLS = 2**22


def discretize(
    context: Any,
    method: str | Mapping[str, Sequence[float]] = "auto",
    *,
    intervals: int = INTERVALS,
) -> Context:
    """Return a new context, with numeric attributes cut into intervals that are closed above.

    Args:
        method: `"mdl"`, `"quantile"`, `"uniform"`, `"auto"`, or the cuts of each column to cut,
            such as another context's `.cuts`. `"auto"` leaves numbers with up to 5 distinct values
            alone, uses MDL from 2,000 rows, and quantiles below that or where MDL finds no cut.
        intervals: How many to aim for, when cutting by quantiles or uniformly.
    """
    context = as_context(context)
    if isinstance(method, Mapping):
        columns = context.attributes + context.decisions
        names = [columns[find_names(name, columns, "column to cut")[0]] for name in method]
        return with_cuts(context, dict(zip(names, method.values(), strict=True)))
    if not isinstance(method, str) or method not in METHODS:
        choices = ", ".join(METHODS)
        raise InputError(f"unknown method {method!r}; choose from: {choices}, or give cuts by name")
    if not (isinstance(intervals, numbers.Integral) and 2 <= intervals <= MOST_INTERVALS):
        raise InputError(f"intervals must be from 2 to {MOST_INTERVALS:,}, not {intervals!r}")
    if method == "mdl" and not context.decisions:
        raise InputError("cutting by MDL needs a decision; name one, or cut by quantile")
    supervised = method in ("auto", "mdl")
    counted, sampled = with_cut_decisions(context) if supervised else context, list[int]()
    cut = with_cuts(
        context, find_cuts(_numeric_surveys(counted, supervised, sampled), method, intervals)
    )
    cut.notes += tuple(f"Cuts come from a seeded sample of {size:,} rows." for size in set(sampled))
    return cut


def _numeric(groups: Sequence[Columns]) -> tuple[str, ...]:
    return names_of([group for group in groups if not group.nominal and not group.is_bool])


def _numeric_surveys(context: Context, decisions: bool, sampled: list[int]) -> Iterator[Survey]:
    """Take a few columns at a time, but those of a scan in one pass. Record any sample's size."""
    names = _numeric(rows_of(context).attributes)
    step = len(names) + 1 if rows_of(context).stream else SURVEYED_CELLS // context.shape[0] + 1
    for start in range(0, len(names), step):
        classes, size = all_or_sample(
            rows_of(context.select(names[start : start + step])), decisions
        )
        sampled += [size] if size else []
        yield from surveys(classes)


def find_cuts(
    found: Iterable[Survey], method: str = "auto", intervals: int = INTERVALS
) -> dict[str, list[float]]:
    """Return the cuts of each attribute that is to be cut."""
    cuts = {}
    for survey in found:
        if survey.levels.nominal or survey.levels.are_binary(survey.codes):
            continue
        values, counts = survey.numbers()
        if method == "mdl":
            cuts[survey.name] = mdl_cuts(values, counts)
        elif method == "uniform":
            cuts[survey.name] = uniform_cuts(values, intervals)
        elif method == "quantile":
            cuts[survey.name] = quantile_cuts(values, counts, intervals)
        elif len(values) > INTERVALS:
            enough = survey.counts.sum() >= MDL_FROM_ROWS
            learnt = mdl_cuts(values, counts, MOST_AUTOMATIC_CUTS) if enough else []
            cuts[survey.name] = learnt or quantile_cuts(values, counts, intervals)
    return cuts


def with_cut_decisions(context: Context) -> Context:
    """Cut each decision that is a measurement at its quintiles."""
    rows, cuts = rows_of(context), {}
    for decision in rows.decisions:
        reading = rows.readings.get(decision.names[0])
        if _numeric([decision]) and not (reading and reading.has_few_values):
            (survey,) = surveys(all_or_sample(replace(rows, attributes=(decision,)), False)[0])
            if len(survey.codes) > MOST_DECISION_VALUES:
                cuts[survey.name] = quantile_cuts(*survey.numbers(), INTERVALS)
    return with_cuts(context, cuts) if cuts else context
