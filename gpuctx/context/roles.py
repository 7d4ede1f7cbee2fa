"""The role of each column: an attribute, a decision, the weights or the rows' names."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuctx.errors import InputError
from gpuctx.names import as_names, loosely, names_among, unique_names
from gpuctx.runtime.backend import adopted, is_array
from gpuctx.sources.batches import Batch, batch_of
from gpuctx.sources.source import Source
from gpuctx.sources.typed import TextRules
from gpuctx.values.cells import Conventions

ROW_NAMES_NOTE = "The first column holds the rows' names, so it is not an attribute."
MOST_NAMED_DECISIONS = 100  # a list that is longer than this, and than the table is wide, is labels


@dataclass(frozen=True)
class Roles:
    """Columns of a source, by name."""

    attributes: tuple[str, ...]
    decisions: tuple[str, ...]
    weights: tuple[str, ...]  # one or none

    @property
    def counted(self) -> tuple[str, ...]:
        return *self.attributes, *self.decisions, *self.weights


def with_roles(
    source: Source, decision: Any, weights: Any, ignore: Any, nominal: Any, conventions: Conventions
) -> tuple[Source, Roles]:
    """Return the source with the rules for its text, and with any columns that were given apart."""
    schema = source.schema
    labelled = names_among(nominal, schema.names, "column to treat as nominal")
    ignored = names_among(ignore, schema.names, "column to ignore")
    if source.weights is not None:
        if weights is not None:
            raise InputError("its rows have weights of their own, so give no others")
        weights = source.weights
    is_named, is_weighed = _is_names(decision, schema), isinstance(weights, str | int | None)
    if source.parts and not (is_named and is_weighed):
        raise InputError("the rows are not in memory, so give the decision and weights by name")
    apart = {} if is_named else _given_decisions(adopted(decision), schema)
    deciding = names_among(decision, schema.names, "decision") if is_named else tuple(apart)
    labels = {*source.rules.labels, *apart}
    if is_weighed:
        weighing = names_among(weights, schema.names, "column of weights")
    else:
        weighing = tuple(unique_names(["weights"], [*schema.names, *apart]))
        apart[weighing[0]] = weights
    aside = {*ignored, *source.unread, *deciding, *weighing}
    if source.row_names is not None and source.row_names not in {*labelled, *aside}:
        aside.add(source.row_names)
        objects = None if source.parts else schema.text(source.row_names)
        source = replace(source, objects=objects, own_notes=(*source.own_notes, ROW_NAMES_NOTE))
    roles = Roles(tuple(name for name in schema.names if name not in aside), deciding, weighing)
    unread = sorted(source.unread - set(ignored))
    rules = TextRules(conventions, set(labelled), labels, set(deciding), (*unread, *roles.counted))
    return source.by_rules(rules, apart), roles


def _is_names(decision: Any, table: Batch) -> bool:
    """Whether the decision names columns. A list as long as the table may be labels instead."""
    if decision is None or isinstance(decision, str | int | np.integer):
        return True
    if not isinstance(decision, list | tuple):
        return False
    if len(decision) > max(len(table.names), MOST_NAMED_DECISIONS):
        return False
    names = as_names(decision)
    if len(set(names)) < len(names):
        return False
    if set(map(loosely, names)) <= set(map(loosely, table.names)):
        return True
    return len(names) != table.length and all(isinstance(name, str) for name in decision)


def _given_decisions(decision: Any, table: Batch) -> dict[str, Any]:
    nested = isinstance(decision, list | tuple) and isinstance(decision[0], list | tuple)
    is_table = hasattr(decision, "columns") or isinstance(decision, dict)
    if not (nested or is_table or (is_array(decision) and decision.ndim == 2)):
        return {
            unique_names([getattr(decision, "name", None) or "decision"], table.names)[0]: decision
        }
    given = batch_of(decision, prefix="d")
    if given.length != table.length:
        raise InputError(
            f"the decision has {given.length:,} rows, but the table has {table.length:,}"
        )
    given = given.renamed(unique_names(given.names, table.names)).separated()
    return dict(zip(given.names, given.separate, strict=True))
