"""`classifier`, and what it returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.conditions.text import AND, conditions
from gpuctx.context.new_rows import Origin
from gpuctx.encoding.blocks import Block
from gpuctx.encoding.keys import Keys, concatenate
from gpuctx.encoding.outcomes import Outcomes
from gpuctx.errors import InputError
from gpuctx.prediction.model import Model
from gpuctx.results.table import Table, objects
from gpuctx.results.text import grid, plural
from gpuctx.runtime.backend import HOST, Array, Place, namespace
from gpuctx.runtime.fallback import falls_back
from gpuctx.selection.preparation import prepare
from gpuctx.summaries.counts.partition import Partition
from gpuctx.summaries.counts.splits import by_decisions

PRIOR = "(prior)"
SLICE_CELLS = 2**21  # rows × decision values


@falls_back
def classifier(context: Any) -> "Classifier":
    """Fit a classifier, whose every prediction is a sum of named log-ratios.

    Numbers are first cut into intervals, and ids are set aside. The decision is never cut.
    """
    if not getattr(context, "decisions", ()):
        raise InputError("a classifier needs a decision; name one")
    classes = prepare(context, cut_decisions=False).informative
    return replace(Classifier.of(classes), _origin=Origin.of(context))


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """A model of each decision. New rows are matched by column name, and in an array by position.

    A value that was never seen carries no evidence.
    """

    outcomes: tuple[Any, ...]
    models: tuple[Model, ...]
    _origin: Origin

    @classmethod
    def of(cls, classes: Partition) -> "Classifier":
        """Fit to attributes that are already cut."""
        models = (Model.fit(by_decisions(classes, [at])) for at in range(len(classes.decisions)))
        return cls(classes.outcomes, tuple(models), Origin.of(classes))

    @property
    def attributes(self) -> tuple[str, ...]:
        """The attributes that it uses, which new rows must have."""
        used = {name for model in self.models for name in model.levels}
        return tuple(name for name in self._origin.attributes if name in used)

    @property
    def cuts(self) -> dict[str, tuple[float, ...]]:
        levels = (pair for model in self.models for pair in model.levels.items())
        return {name: found.cuts for name, found in levels if found.cuts is not None}

    @falls_back
    def predict_proba(self, data: Any) -> Array:
        """Return the probability of each outcome (column) for each row."""
        blocks, home = self._each_block(data, self.probabilities)
        return home.xp.concat(blocks)

    def probabilities(self, keys: Keys) -> Array:
        xp, columns = namespace(keys.words), []
        for model in self.models:
            chances = xp.exp(model.log_probabilities(keys))
            members = Outcomes.of(model.decision).members
            if len(members) == 1:  # True, which is its last value if it ever holds
                chances = chances[:, -1:] * len(members[0])
            columns.append(chances)
        return xp.concat(columns, axis=1)

    @falls_back
    def predict(self, data: Any) -> Array:
        """Return each row's likeliest decision value; with several decisions, a column for each."""

        def likeliest(keys: Keys) -> Array:
            xp = namespace(keys.words)
            return xp.stack([xp.argmax(m.log_probabilities(keys), axis=1) for m in self.models])

        blocks, home = self._each_block(data, likeliest)
        chosen, values = home.xp.concat(blocks, axis=1), [_values(model) for model in self.models]
        if len({column.dtype for column in values}) > 1 or values[0].dtype.kind not in "biuf":
            home, values = HOST, [objects(_arrow(model).to_pylist()) for model in self.models]
        found = [home.xp.take(home.put(v), home.put(chosen[at, :])) for at, v in enumerate(values)]
        return found[0] if len(found) == 1 else home.xp.stack(found, axis=1)

    @falls_back
    def explain(self, data: Any, outcome: Any = None) -> Table:
        """Return, for each row, the log-ratios that add up to the log-odds of its prediction.

        The odds are those of `outcome`, by default the likeliest value, `against` the likeliest
        other. The first term is the prior's. A `condition` with several clauses is the chain's.
        """
        blocks, home = self._each_block(data, lambda keys: keys.at(HOST))
        keys = concatenate(blocks)
        parts = [_explained(model, keys, value) for model, value in self._asked_about(outcome)]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return Table.of(columns, home).sort("row")

    def _asked_about(self, outcome: Any) -> Iterator[tuple[Model, int | None]]:
        if outcome is None:
            yield from ((model, None) for model in self.models)
            return
        owners = [(m, at) for m in self.models for at in Outcomes.of(m.decision).members]
        model, members = owners[Outcomes(self.outcomes, ()).find_one(outcome)]
        if not len(members):
            raise InputError("that outcome held for no object, so there are no odds to explain")
        yield model, int(members[0])

    def _each_block(self, data: Any, function: Callable[[Keys], Any]) -> tuple[list[Any], Place]:
        rows = self._origin.new_rows(data, self.attributes, self.cuts, "predict")
        step = SLICE_CELLS // max(len(model.priors) for model in self.models)

        def by_slices(block: Block) -> list[Any]:
            keys = block.keys(block.attributes)
            spans = (slice(top, min(top + step, len(keys))) for top in range(0, len(keys), step))
            return [function(replace(keys, words=keys.words[span, :])) for span in spans]

        return [part for visit in rows.visit(by_slices) for part in visit.result or ()], rows.home

    def __repr__(self) -> str:
        lines = []
        for model in self.models:
            terms = [(single.name, single.weight) for single in model.singles]
            if model.chain:
                terms.append((AND.join(link.name for link in model.chain), model.chain_weight))
            terms.sort(key=lambda term: -term[1])
            lines += [(model.decision.names[0], *term) for term in terms]
        size = f"{plural(len(self.outcomes), 'outcome')}, {plural(len(lines), 'term')}"
        return f"Classifier: {size}\n{grid(['decision', 'attributes', 'weight'], lines[:20])}"


def _arrow(model: Model) -> pa.Array:
    return model.decision.levels[0].values.take(model.decision.codes(0))


def _values(model: Model) -> np.ndarray:
    return np.asarray(_arrow(model).to_numpy(zero_copy_only=False))


def _explained(model: Model, keys: Keys, value: int | None) -> dict[str, np.ndarray]:
    logs, rows = model.log_probabilities(keys), np.arange(len(keys))
    chosen = logs.argmax(axis=1) if value is None else np.full(len(keys), value)
    logs[rows, chosen] = -np.inf
    others = logs.argmax(axis=1)
    terms = [np.broadcast_to(np.log(model.priors), logs.shape), *model.terms(keys)]
    texts = [pa.repeat(PRIOR, len(keys))]
    texts += [conditions(keys.project([keys.names.index(s.name)]), {}) for s in model.singles]
    if model.chain:
        chained = keys.project([keys.names.index(link.name) for link in model.chain])
        texts.append(conditions(chained, dict(enumerate(f >= 0 for f in model.followed(keys)))))
    names = objects(_arrow(model).to_pylist())
    return {
        "row": np.tile(rows, len(terms)),
        "decision": np.full(len(keys) * len(terms), model.decision.names[0], object),
        "outcome": np.tile(names[chosen], len(terms)),
        "against": np.tile(names[others], len(terms)),
        "condition": np.concatenate([text.to_numpy(zero_copy_only=False) for text in texts]),
        "log_ratio": np.concatenate([term[rows, chosen] - term[rows, others] for term in terms]),
    }
