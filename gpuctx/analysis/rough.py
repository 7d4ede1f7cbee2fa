"""The rough-set part of an analysis, as far as it can be had in reasonable time."""

from dataclasses import dataclass, replace

import numpy as np

from gpuctx.roughsets.dependency import dependency_of, shuffled_dependency, significances
from gpuctx.roughsets.discernibility import Discerning
from gpuctx.roughsets.greedy import reduct_of
from gpuctx.summaries.counts.partition import Partition

PATIENCE = 2**32  # cells scored: some seconds
STEPS_ALWAYS_TAKEN = 32
WIDE = 256
MOST_WIDE_CELLS = 2**29
NO_REDUCT = "A reduct would take long to find, so it is left out; gpuctx.reduct finds one."
NO_SIGNIFICANCE = "Significance is left out for the same reason; gpuctx.importance gives it."


@dataclass(frozen=True)
class RoughSets:
    dependency: float | None = None
    shuffled_dependency: float | None = None
    reduct: tuple[str, ...] | None = None
    entropy_reduct: tuple[str, ...] | None = None
    falls: np.ndarray | None = None  # of γ, without each attribute
    notes: tuple[str, ...] = ()


def rough_sets(classes: Partition | None) -> RoughSets:
    if classes is None:
        return RoughSets()
    found, cells = RoughSets(), len(classes) * len(classes.attributes)
    if decided := bool(classes.decisions):
        found = RoughSets(dependency_of(classes), shuffled_dependency(classes))
    if len(classes.attributes) > WIDE and cells > MOST_WIDE_CELLS:
        return replace(found, notes=(NO_REDUCT, NO_SIGNIFICANCE) if decided else (NO_REDUCT,))
    found = replace(found, falls=significances(classes) if decided else None)
    core = [] if found.falls is None else np.flatnonzero(found.falls).tolist()
    patience = max(PATIENCE, STEPS_ALWAYS_TAKEN * cells * len(classes.tally.decisions))
    try:
        reduct, entropy_reduct = reduct_of(classes, patience=patience, core=core), None
        columns = [classes.attributes.index(name) for name in reduct]
        is_whole = len(reduct) == len(classes.attributes)
        if decided and not is_whole and not Discerning.of(classes, "entropy").is_kept_by(columns):
            entropy_reduct = reduct_of(classes, "entropy", patience=patience, core=core)
    except TimeoutError:
        return replace(found, notes=(NO_REDUCT,))
    return replace(found, reduct=reduct, entropy_reduct=entropy_reduct)
