"""What a set of attributes must tell apart to lose nothing: an exact test on integers."""

import functools
import itertools
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.encoding.codes import PROBED_ROWS
from gpuctx.errors import listing
from gpuctx.kernels import choose
from gpuctx.kernels.interface import Mixed
from gpuctx.runtime.backend import HOST, Array, place_of
from gpuctx.runtime.threads import ordered_map
from gpuctx.selection.grouping import Grouping
from gpuctx.summaries.counts.partition import Partition, partition

NEARLY_EVERY_ROW = 0.9
MANY_LEVELS = 10
FIRST_RUNS = 4
SEVERAL = -1  # the mark of a class with several decisions; those of their proportions go on down
ROWS_WORTH_THREADS = 2**16


def classes_of(context: Any, attributes: str | Sequence[str] | None = None) -> Partition:
    """Return the partition, with a warning if uncut numbers leave little to say about it."""
    classes = partition(context, attributes)
    if len(classes) >= NEARLY_EVERY_ROW * classes.count:
        keys = classes.tally.keys
        if keys.raw_columns:  # which have many values, so some rows will show their kind
            keys = keys.take(classes.place.arange(min(len(keys), PROBED_ROWS))).at(HOST).with_levels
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

    @classmethod
    def of(cls, classes: Partition, measure: str = "dependency") -> "Discerning":
        rows, xp = Grouping.of(classes), classes.place.xp
        if not classes.decisions or len(rows) == len(classes):
            return cls(replace(rows, marks=rows.decided))
        is_mixed = rows.kernels.tally(rows.marks, len(classes), None, 1, None)[:, 0] > 1
        kinds = classes.place.zeros(len(classes), xp.int32)
        if measure == "entropy":
            kinds[is_mixed] = _proportions(
                xp.take(classes.tally.counts, xp.nonzero(is_mixed)[0], axis=0)
            )
        shared = SEVERAL - xp.take(kinds, rows.marks)
        return cls(
            replace(rows, marks=xp.where(xp.take(is_mixed, rows.marks), shared, rows.values))
        )

    def is_kept_by(self, columns: Sequence[int]) -> bool:
        return not self.rows.mixed_by(columns)[0].shape[0]

    def narrowed(self, columns: Sequence[int]) -> "Discerning":
        """Return a smaller test, for subsets of columns that are known to lose nothing."""
        grouped = self.rows.by(columns)
        each = grouped.place.arange(grouped.groups)
        labels = grouped.place.xp.astype(each, grouped.place.xp.int32)
        return Discerning(grouped.narrowed((grouped.firsts, labels, each)) or grouped)

    def losses(self, columns: Sequence[int]) -> dict[int, int]:
        """Return those of the columns, which lose nothing, that cannot each be done without.

        With each comes the number of objects that would then leave the consistent classes.
        """

        def among(rows: Grouping, run: Sequence[int]) -> dict[int, int]:
            mixed = rows.mixed_by(_without(columns, run))
            if not mixed[0].shape[0]:
                return {}
            if len(run) == 1:
                xp, weights = rows.place.xp, rows.place.xp.take(rows.weights, mixed[0])
                was_consistent = xp.take(rows.marks, mixed[0]) > SEVERAL
                return {run[0]: int(xp.sum(xp.where(was_consistent, weights, 0)))}
            rows = _in_doubt(rows, mixed)
            return among(rows, run[: len(run) // 2]) | among(rows, run[len(run) // 2 :])

        worth = len(self.rows) >= ROWS_WORTH_THREADS and not self.rows.place.is_cuda
        threads = self.rows.kernels.threads if worth else 1
        found = ordered_map(functools.partial(among, self.rows), _first_runs(columns), threads)
        return {column: lost for part in found for column, lost in part.items()}

    def minimal(self, columns: Sequence[int], needed: Collection[int] = ()) -> list[int]:
        """Drop, from the last to the first, each column that those left can do without.

        The columns must lose nothing. Those known to be `needed` are not tried.
        """
        kept = list(columns)

        def drop_among(rows: Grouping, run: Sequence[int]) -> None:
            mixed = rows.mixed_by(rest := _without(kept, run))
            if not mixed[0].shape[0]:
                kept[:] = rest
            elif len(run) > 1:
                rows = _in_doubt(rows, mixed)
                drop_among(rows, run[: len(run) // 2])
                drop_among(rows, run[len(run) // 2 :])

        for run in _first_runs(_without(columns, needed)[::-1]):
            drop_among(self.rows, run)
        return kept


def _proportions(counts: Array) -> Array:
    """Return a label for each row of counts, which rows in the same proportions share."""
    home = place_of(counts)
    place = home if hasattr(home.xp, "gcd") else HOST  # it is not in the standard
    xp, counts = place.xp, place.put(counts)
    divisors = functools.reduce(xp.gcd, xp.unstack(counts, axis=1))
    lowest_terms = xp.astype(counts // divisors[:, None], xp.uint64)
    return home.put(choose(place, *counts.shape).group(lowest_terms)[0])


def _without(columns: Sequence[int], others: Collection[int]) -> list[int]:
    dropped = set(others)
    return [column for column in columns if column not in dropped]


def _first_runs(columns: Sequence[int]) -> list[Sequence[int]]:
    """Whole runs are tried first: most columns of a wide table can go, and otherwise the rest of
    the columns leave few rows in doubt."""
    edges = sorted({len(columns) * at // FIRST_RUNS for at in range(FIRST_RUNS + 1)})
    return [columns[start:stop] for start, stop in itertools.pairwise(edges)]


def _in_doubt(rows: Grouping, mixed: Mixed) -> Grouping:
    """Return the mixed rows, or all of them if those are most."""
    fewer = rows.narrowed(mixed) if 2 * mixed[0].shape[0] < len(rows) else None
    return rows if fewer is None else fewer
