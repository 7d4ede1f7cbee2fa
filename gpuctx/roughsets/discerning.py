"""What a set of attributes must tell apart to lose nothing: an exact test on integers."""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.backend import HOST, Array, to_host
from gpuctx.errors import listing
from gpuctx.kernels import choose
from gpuctx.kernels.threads import ordered_map
from gpuctx.selection.grouping import Grouping
from gpuctx.summaries.partition import Partition, partition

NEARLY_EVERY_ROW = 0.9
MANY_LEVELS = 10
FIRST_RUNS = 4
ROWS_WORTH_THREADS = 2**16


def classes_of(context: Any, attributes: str | Sequence[str] | None = None) -> Partition:
    """Return the partition, with a warning if uncut numbers leave little to say about it."""
    classes = partition(context, attributes)
    if len(classes) >= NEARLY_EVERY_ROW * classes.count:
        keys = classes.tally.classes
        real = [
            name
            for name, levels in zip(keys.names, keys.levels, strict=True)
            if len(levels) > MANY_LEVELS and not levels.nominal and _has_fractions(levels.values)
        ]
        if real:
            warnings.warn(
                f"the real numbers in {listing(real, 5)} make nearly every row a class of its own, "
                "so any decision would seem to depend on them; cut them with gpuctx.discretize",
                stacklevel=3,
            )
    return classes


def _has_fractions(values: pa.Array) -> bool:
    real = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
    return bool(real and pc.not_equal(values, pc.floor(values)).true_count)


@dataclass(frozen=True)
class Discerning:
    """A mark for each class. Attributes lose nothing if they never mix classes of two marks.

    To keep γ, the mark is the class's decision, or one shared mark if it has several. To keep
    the conditional entropy, it is the proportions of its decisions. With no decision, it is the
    class itself.
    """

    rows: Grouping
    class_marks: Array

    @classmethod
    def of(cls, classes: Partition, measure: str = "dependency") -> "Discerning":
        rows, counts, place = Grouping.of(classes), classes.tally.counts, classes.place
        xp = place.xp
        if not classes.decisions:
            return cls(rows, place.arange(len(classes)))
        # In a consistent class, the sum of its rows' decisions is its one decision.
        both = xp.stack([xp.astype(rows.values, xp.int64), xp.ones_like(rows.weights)]).T
        sums = rows.kernels.sum_rows(xp.astype(rows.classes, xp.int32), len(classes), both)
        marks, mixed = sums[:, 0], sums[:, 1] > 1
        if measure == "dependency" or not xp.any(mixed):
            return cls(rows, xp.where(mixed, -1, marks))
        several = to_host(xp.take(counts, xp.nonzero(mixed)[0], axis=0))
        proportions = (several // np.gcd.reduce(several, axis=1)[:, None]).astype(np.uint64)
        kinds, _ = choose(HOST, *proportions.shape).group(proportions)
        positions = xp.where(mixed, xp.cumulative_sum(xp.astype(mixed, xp.int64)) - 1, 0)
        shared = xp.take(place.put(-1 - kinds.astype(np.int64)), positions)
        return cls(rows, xp.where(mixed, shared, marks))

    def marks(self, rows: Grouping) -> Array:
        return rows.place.xp.take(self.class_marks, rows.classes)

    def is_kept_by(self, columns: Sequence[int]) -> bool:
        grouped = self.rows.by(columns)
        return not grouped.place.xp.any(grouped.strays(self.marks(grouped)))

    def narrowed(self, columns: Sequence[int]) -> "Discerning":
        """Return a smaller test, for subsets of columns that are known to lose nothing."""
        grouped = self.rows.by(columns)
        few = grouped if grouped.groups == len(grouped) else grouped.take(grouped.firsts)
        return Discerning(few, self.class_marks)

    def indispensable(self, columns: Sequence[int]) -> list[int]:
        """Return those of the columns, which lose nothing, that cannot each be done without."""

        def among(test: Discerning, run: range) -> list[int]:
            """Whole runs are tried first: most columns of a wide table can go, and otherwise the
            rest of the columns leave few rows in doubt."""
            rows = test.rows.by([*columns[: run.start], *columns[run.stop :]])
            if not rows.place.xp.any(rows.strays(marks := test.marks(rows))):
                return []
            if len(run) == 1:
                return [columns[run.start]]
            if 2 * (mixed := rows.mixed(marks)).shape[0] < len(rows):
                test = Discerning(rows.take(mixed), self.class_marks)
            return among(test, run[: len(run) // 2]) + among(test, run[len(run) // 2 :])

        edges = sorted({len(columns) * at // FIRST_RUNS for at in range(FIRST_RUNS + 1)})
        runs = itertools.starmap(range, itertools.pairwise(edges))
        worth = len(self.rows) >= ROWS_WORTH_THREADS and not self.rows.place.is_cuda
        found = ordered_map(partial(among, self), runs, self.rows.kernels.threads if worth else 1)
        return list(itertools.chain.from_iterable(found))
