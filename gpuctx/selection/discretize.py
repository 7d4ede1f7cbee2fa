"""Cutting a context's numbers into intervals."""

import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gpuctx.context.context import Context, as_context, readings_of, rows_of, with_cuts
from gpuctx.context.rows import Rows
from gpuctx.defaults import (
    BINNED_ABOVE_ROWS,
    FINE_BINS,
    INTERVALS,
    MDL_FROM_ROWS,
    MOST_AUTOMATIC_CUTS,
    MOST_DECISION_VALUES,
)
from gpuctx.encoding.columns import CutColumns, names_of
from gpuctx.errors import InputError
from gpuctx.limits import MOST_INTERVALS
from gpuctx.names import names_among
from gpuctx.runtime.backend import adopted, is_array, to_host
from gpuctx.runtime.fallback import falls_back
from gpuctx.selection.binning import binned, binned_classes, binning_notes, numeric
from gpuctx.selection.cuts import mdl_gaps, quantile_gaps, uniform_cuts
from gpuctx.selection.survey import Survey, surveys
from gpuctx.summaries.counts.margins import Margins
from gpuctx.summaries.moments.extremes import finite_extremes

METHODS = "auto", "mdl", "quantile", "uniform"
SURVEYED_CELLS = 2**22
BINS_FOR_EACH_INTERVAL = 16


@falls_back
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

    Above 32,768 rows, a column with many values is cut at the edges of fine bins.

    Examples:
        >>> gx.discretize({"x": range(10)}, "quantile", intervals=2).cuts
        {'x': (4.0,)}
    """
    context = as_context(context)
    if isinstance(method, Mapping):
        columns = context.attributes + context.decisions
        names = [names_among(name, columns, "column to cut")[0] for name in method]
        return with_cuts(context, dict(zip(names, map(_on_the_host, method.values()), strict=True)))
    if not isinstance(method, str) or method not in METHODS:
        choices = ", ".join(METHODS)
        raise InputError(f"unknown method {method!r}; choose from: {choices}, or give cuts by name")
    if not (isinstance(intervals, numbers.Integral) and 2 <= intervals <= MOST_INTERVALS):
        raise InputError(f"intervals must be from 2 to {MOST_INTERVALS:,}, not {intervals!r}")
    if method == "mdl" and not context.decisions:
        raise InputError("cutting by MDL needs a decision; name one, or cut by quantile")
    supervised = method in ("auto", "mdl")
    counted, cuts, in_bins = with_cut_decisions(context) if supervised else context, {}, []
    for rows in _numeric_parts(counted):
        rows = binned(rows, bins=max(FINE_BINS, BINS_FOR_EACH_INTERVAL * intervals))
        if method == "uniform":
            cuts |= _uniform_cuts(rows, intervals)
        else:
            cuts |= find_cuts(surveys(Margins.of_rows(rows, supervised)), method, intervals)
            in_bins += names_of([g for g in rows.attributes if isinstance(g, CutColumns)])
    return with_cuts(context, cuts, binning_notes(in_bins))


def _on_the_host(cuts: Any) -> Any:
    """Cuts may be a device's array, or a list of its numbers."""
    if isinstance(cuts, list | tuple):
        return list(map(_on_the_host, cuts))
    return to_host(array) if is_array(array := adopted(cuts)) else cuts


def _numeric_parts(context: Context) -> Iterator[Rows]:
    """Yield the numeric attributes a few at a time, but those of a scan together."""
    rows = rows_of(context)
    names, levels = names_of(numeric(rows.attributes)), min(rows.length, BINNED_ABOVE_ROWS)
    step = len(names) + 1 if rows.stream else SURVEYED_CELLS // levels + 1
    for start in range(0, len(names), step):
        yield rows_of(context.select(names[start : start + step]))


def _uniform_cuts(rows: Rows, intervals: int) -> dict[str, list[float]]:
    """Columns in bins need only their extremes."""
    cuts: dict[str, list[float]] = {}
    if exact := tuple(g for g in rows.attributes if not isinstance(g, CutColumns)):
        margins = Margins.of_rows(replace(rows, attributes=exact), decisions=False)
        cuts = find_cuts(surveys(margins), "uniform", intervals)
    if others := tuple(g.uncut for g in rows.attributes if isinstance(g, CutColumns)):
        ends = finite_extremes(replace(rows, attributes=others))
        cuts |= {
            n: uniform_cuts(own, intervals) for n, own in zip(names_of(others), ends, strict=True)
        }
    return cuts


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
            cuts[survey.name] = survey.cuts_at(values, mdl_gaps(counts))
        elif method == "uniform":
            cuts[survey.name] = uniform_cuts(values, intervals)
        elif method == "quantile":
            cuts[survey.name] = survey.cuts_at(values, quantile_gaps(counts, intervals))
        elif len(values) > INTERVALS or survey.levels.bins is not None:
            enough = survey.counts.sum() >= MDL_FROM_ROWS
            learnt = mdl_gaps(counts, MOST_AUTOMATIC_CUTS) if enough else []
            cuts[survey.name] = survey.cuts_at(values, learnt or quantile_gaps(counts, intervals))
    return cuts


def with_cut_decisions(context: Context) -> Context:
    """Cut each decision that is a measurement at its quintiles."""
    rows, readings, cuts = rows_of(context), readings_of(context), {}
    for decision in rows.decisions:
        reading = readings.get(decision.names[0])
        if numeric([decision]) and not (reading and reading.has_few_values):
            (survey,) = surveys(binned_classes(replace(rows, attributes=(decision,)), False)[0])
            if len(survey.codes) > MOST_DECISION_VALUES:
                values, counts = survey.numbers()
                cuts[survey.name] = survey.cuts_at(values, quantile_gaps(counts, INTERVALS))
    return with_cuts(context, cuts) if cuts else context
