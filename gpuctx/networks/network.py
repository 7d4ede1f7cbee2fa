"""Inference networks: beliefs flow from evidence to hypotheses, along rules."""

import graphlib
import math
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from gpuctx.errors import InputError, listing
from gpuctx.networks import storage
from gpuctx.networks.learning import learnt
from gpuctx.networks.observations import Observations
from gpuctx.networks.propositions import Belief, Rule, belief_in, is_real, names_in
from gpuctx.results.table import Table, objects
from gpuctx.results.text import grid, plural
from gpuctx.runtime.backend import Array, namespace, to_host
from gpuctx.runtime.fallback import falls_back


class InferenceNetwork:
    """Names with their prior probabilities, and rules between them that form no cycle."""

    def __init__(self, priors: Mapping[str, float], rules: Iterable[Rule]) -> None:
        if not isinstance(priors, Mapping) or not isinstance(rules, Iterable):
            raise InputError("a network takes a mapping of names to priors, and a list of rules")
        for name, prior in priors.items():
            if not isinstance(name, str):
                raise InputError(f"a name must be text, not {name!r}")
            if not (is_real(prior) and 0 <= prior <= 1):
                raise InputError(
                    f"the prior of {name!r} must be a probability, from 0 to 1, not {prior!r}"
                )
        self._priors = {name: float(prior) for name, prior in priors.items()}
        self._rules = tuple(rules)
        self._leading_to: dict[str, list[int]] = {name: [] for name in priors}
        graph = graphlib.TopologicalSorter[str](dict.fromkeys(priors, ()))
        for number, rule in enumerate(self._rules):
            if not isinstance(rule, Rule):
                raise InputError(f"the rules must be made by gpuctx.Rule, and {rule!r} is not")
            for name in (*names_in(rule.evidence), rule.hypothesis):
                if name not in priors:
                    raise InputError(
                        f"unknown name {name!r} in the rule {rule}; give it a prior, "
                        f"or choose from: {listing(priors)}"
                    )
            if min(rule.ls, rule.ln) > 1 or max(rule.ls, rule.ln) < 1:
                warnings.warn(
                    f"in the rule {rule}, LS ({rule.ls:g}) and LN ({rule.ln:g}) are on the same "
                    "side of 1, so the evidence and its absence would push the same way",
                    stacklevel=2,
                )
            graph.add(rule.hypothesis, *names_in(rule.evidence))
            self._leading_to[rule.hypothesis].append(number)
        try:
            self._order = tuple(graph.static_order())
        except graphlib.CycleError as error:
            cycle = " → ".join(error.args[1])
            raise InputError(f"the rules form a cycle, {cycle}; remove one of them") from None

    @property
    def priors(self) -> Mapping[str, float]:
        return MappingProxyType(self._priors)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self._rules

    @classmethod
    @falls_back
    def learn(cls, context: Any, outcome: Any) -> "InferenceNetwork":
        """Return a network with one rule for each selected attribute, on its most telling value."""
        return cls(*learnt(context, outcome))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "InferenceNetwork":
        """Read a TOML file."""
        try:
            return cls(*storage.load(Path(path)))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a TOML file, whole or not at all."""
        storage.save(self._priors, self._rules, Path(path))

    @falls_back
    def infer(self, observed: Any = None, *, certainties: Any = None) -> dict[str, Any]:
        """Return the probability of every name.

        Args:
            observed: Probabilities by name: numbers, or arrays with one for each case, in which
                NaN means not observed. What is not observed follows its rules, or keeps its prior.
            certainties: The same as certainty factors: −5 is false, 0 the prior and 5 true.
        """
        seen = Observations.of(self._priors, observed, certainties)
        beliefs, xp = self._beliefs(seen, lambda *_: None), seen.place.xp
        if not seen.shape:
            return {name: float(beliefs[name].true) for name in self._priors}
        return {
            name: xp.asarray(xp.broadcast_to(beliefs[name].true, seen.shape), copy=True)
            for name in self._priors
        }

    @falls_back
    def explain(self, observed: Any = None, *, certainties: Any = None) -> Table:
        """Return what each rule contributed: a row for each rule, and for arrays each `case`.

        `belief` is that in the rule's evidence, and `ratio` what the rule multiplied the
        hypothesis's odds by. `posterior` is the hypothesis's probability after all its rules.
        """
        seen, steps = Observations.of(self._priors, observed, certainties), {}
        beliefs = self._beliefs(seen, lambda number, *step: steps.update({number: step}))
        cases, rules = math.prod(seen.shape), self._rules

        def by_case(arrays: Iterable[Array]) -> np.ndarray:
            columns = [np.broadcast_to(to_host(array), seen.shape).reshape(-1) for array in arrays]
            return np.array(columns, float).T.reshape(-1)

        shifts = by_case(steps[number][1] for number in range(len(rules)))
        with np.errstate(over="ignore"):
            columns = {
                "evidence": np.tile(objects([str(rule.evidence) for rule in rules]), cases),
                "hypothesis": np.tile(objects([rule.hypothesis for rule in rules]), cases),
                "belief": by_case(steps[number][0] for number in range(len(rules))),
                "ls": np.tile([rule.ls for rule in rules], cases),
                "ln": np.tile([rule.ln for rule in rules], cases),
                "ratio": np.exp(shifts),
                "log_ratio": shifts,
                "prior": np.tile([self._priors[rule.hypothesis] for rule in rules], cases),
                "posterior": by_case(beliefs[rule.hypothesis].true for rule in rules),
            }
        if seen.shape:
            columns = {"case": np.repeat(np.arange(cases), len(rules)), **columns}
        overridden = [name for name in seen.values if self._leading_to[name]]
        notes = (
            [f"Observed, which overrides its rules: {listing(overridden)}."] if overridden else []
        )
        return Table.of(columns, seen.place, notes)

    def _beliefs(
        self, seen: Observations, record: Callable[[int, Array, Array], None]
    ) -> dict[str, Belief]:
        """Return every belief, and record each rule's number, belief and change of log-odds."""
        xp, put, beliefs = seen.place.xp, seen.place.put, dict[str, Belief]()
        priors = {n: Belief(np.float64(p), np.float64(1 - p)) for n, p in self._priors.items()}
        with np.errstate(all="ignore"):
            for name in self._order:
                prior = priors[name]
                belief = Belief(*(put(np.asarray(side)) for side in prior))
                total = put(np.zeros(()))
                for number in self._leading_to[name]:
                    rule = self._rules[number]
                    evidence = belief_in(rule.evidence, beliefs)
                    shift = _log_ratio(rule, evidence, belief_in(rule.evidence, priors), prior)
                    record(number, evidence.true, shift)
                    total = total + shift
                if self._leading_to[name]:
                    odds = total + float(np.log(prior.true) - np.log(prior.false))
                    moved = 1 / (1 + xp.exp(-odds)), 1 / (1 + xp.exp(odds))
                    belief = Belief(
                        *(xp.where(total == 0, *pair) for pair in zip(belief, moved, strict=True))
                    )
                beliefs[name] = seen.override(name, belief)
                _check_consistent(name, beliefs[name].true)
        return beliefs

    def __eq__(self, other: object) -> bool:
        same_kind = isinstance(other, InferenceNetwork)
        return same_kind and vars(self) == vars(other)

    def __repr__(self) -> str:
        size = f"{plural(len(self._priors), 'name')}, {plural(len(self._rules), 'rule')}"
        lines = [(str(rule), rule.ls, rule.ln) for rule in self._rules[:20]]
        return f"Inference network: {size}\n{grid(['rule', 'LS', 'LN'], lines)}"


def _log_ratio(rule: Rule, belief: Belief, expected: Belief, prior: Belief) -> Array:
    """Return the change in the hypothesis's log-odds, given the belief in the evidence.

    Its probability moves in a straight line from its prior, when the belief is as `expected`,
    to what LS gives when the belief is 1, or to what LN gives when it is 0.
    """
    xp = namespace(belief.true)
    if not (prior.true and prior.false):  # certainty yields to nothing, and clashes with proof
        opposite = 0.0 if prior.true else math.inf
        proved = (belief.false == 0) & (rule.ls == opposite) & bool(expected.false)
        proved |= (belief.true == 0) & (rule.ln == opposite) & bool(expected.true)
        return xp.where(proved, math.inf if opposite else -math.inf, xp.zeros_like(belief.true))
    # Near 1, only the complements can tell the two apart.
    low = bool(expected.true < 0.5)
    above = belief.true > float(expected.true) if low else belief.false < float(expected.false)
    below = belief.true < float(expected.true) if low else belief.false > float(expected.false)
    doubt = xp.where(
        above, belief.false / float(expected.false), belief.true / float(expected.true)
    )
    doubt = xp.where(above | below, doubt, 1.0)  # 0 at either end of the line, and 1 at the prior

    def side(by_ls: float, by_ln: float) -> Array:
        sure = 1 - doubt
        return doubt + xp.where(above, sure * by_ls, sure * by_ln)

    (ls_true, ls_false), (ln_true, ln_false) = (_lifts(r, prior) for r in (rule.ls, rule.ln))
    return xp.log(side(ls_true, ln_true) / side(ls_false, ln_false))


def _lifts(ratio: float, prior: Belief) -> tuple[float, float]:
    """Return what a ratio multiplies the probabilities of a hypothesis, and of its negation, by."""
    if math.isinf(ratio):
        return float(1 / prior.true), 0.0
    scale = float(ratio * prior.true + prior.false)
    return ratio / scale, 1 / scale


def _check_consistent(name: str, belief: Array) -> None:
    xp = namespace(belief)
    if xp.any(clashes := xp.isnan(belief)):
        case = int(xp.nonzero(xp.reshape(clashes, (-1,)))[0][0])
        where = f" in case {case:,} (counting from 0)" if belief.ndim else ""
        raise InputError(
            f"{name!r} is proved both true and false{where}; "
            "soften an observation, a prior, or a ratio of 0 or infinity"
        )
