"""Learning a network's priors and rules from a context."""

from typing import Any

import numpy as np

from gpuctx.bayes.evidence import attribute_evidence
from gpuctx.bayes.ratios import Contingency, necessity, sufficiency
from gpuctx.errors import InputError
from gpuctx.networks.propositions import Rule
from gpuctx.results.text import label
from gpuctx.selection.attributes import selection_of
from gpuctx.selection.preparation import prepare
from gpuctx.selection.scores import TIE, earliest_best


def learnt(context: Any, outcome: Any) -> tuple[dict[str, float], list[Rule]]:
    """Take one value of each attribute: LN of one value repeats what LS of the others says."""
    classes = prepare(context, cut_decisions=False).informative
    position = classes.events.find_one(outcome)
    name, (positives,) = classes.outcomes[position], classes.positives([position])
    column, value = name if isinstance(name, tuple) else (classes.decisions[0], name)
    hypothesis = column if value is True else label((column, value))
    if positives in (0, classes.count):
        raise InputError(f"there is nothing to learn: {hypothesis} always holds, or never does")
    priors, rules = {}, []
    for attribute in selection_of(classes):
        values = attribute_evidence(classes.select(attribute), name)
        merits = values.on_host("information")
        best = earliest_best(merits, TIE * merits.max())
        support, hits = (np.float64(values.on_host(key)[best]) for key in ("support", "hits"))
        # Half an object in each of the four cells, so that no ratio is 0 or infinite.
        table = Contingency(support + 1, hits + 0.5, positives + 1, classes.count + 2)
        evidence = values["condition"][best]
        priors[evidence] = float(support / classes.count)
        rules.append(Rule(evidence, hypothesis, sufficiency(table), necessity(table)))
    return {**priors, hypothesis: positives / classes.count}, rules
