"""Value counts for each attribute, used to find ids and constants."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gpuctx.defaults import DISTINCT_NAMES, FEWEST_ROWS_FOR_AN_ID
from gpuctx.encoding.levels import Levels, as_numbers
from gpuctx.selection.cuts import short_number
from gpuctx.summaries.counts.margins import Margins
from gpuctx.summaries.counts.partition import Partition

SAMPLED_STEP = 1.25  # what a sample's median step may be over that of ids with no gaps
ID_NAME = re.compile(r"(^|[^A-Za-z])(?i:id|key|code|number|no)$|[a-z](Id|ID)$")


@dataclass(frozen=True)
class Survey:
    """The values that one attribute has, in order with missing last."""

    name: str
    levels: Levels
    codes: np.ndarray
    counts: np.ndarray  # values × combinations of decisions

    @property
    def is_constant(self) -> bool:
        return len(self.codes) == 1

    def by_code(self) -> np.ndarray:
        """Return the counts of every level, and a last row of zeros for a value never seen."""
        counts = np.zeros((len(self.levels) + 1, self.counts.shape[1]), np.int64)
        counts[self.codes] = self.counts
        return counts

    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct numbers in rising order, and their counts. Labels have none."""
        if self.levels.nominal:
            return np.zeros(0), self.counts[:0]
        numbers = self.levels.numbers(self.codes)
        numbers = numbers[~np.isnan(numbers)]
        starts = np.flatnonzero(np.append(True, numbers[1:] != numbers[:-1])[: len(numbers)])
        if len(starts) == len(numbers):
            return numbers, self.counts[: len(numbers)]
        # Integers past 2**53 can be one and the same as floats.
        return numbers[starts], np.add.reduceat(self.counts[: len(numbers)], starts)

    def cuts_at(self, numbers: np.ndarray, gaps: Sequence[int]) -> list[float]:
        """Return a cut in the gap after each of some of its `numbers`. Bins part only at edges."""
        if self.levels.bins is not None:
            return [float(numbers[gap]) for gap in gaps]
        return [short_number(*numbers[gap : gap + 2].tolist()) for gap in gaps]

    @property
    def is_id(self) -> bool:
        return self.names_objects(1)

    def names_objects(self, sampled: float) -> bool:
        """Whether the values name objects rather than describe them.

        That is text or whole numbers with hardly a repeat. Such numbers must also be evenly
        spaced, bar a few gaps, or be called an id: measurements can all differ too.
        `sampled` is the share of the rows that were seen; a sample hides repeats, and makes gaps.
        """
        if self.levels.bins is not None:
            return self.levels.bins.is_id
        objects = int(self.counts.sum())
        if objects < FEWEST_ROWS_FOR_AN_ID or len(self.codes) < DISTINCT_NAMES * objects:
            return False
        if self.levels.nominal:
            return self.levels.cuts is None
        kind = self.levels.values.type
        if not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            return False
        numbers = as_numbers(self.levels.values.take(self.codes).drop_null())
        if not (np.isfinite(numbers).all() and (numbers == np.floor(numbers)).all()):
            return False
        steps = np.diff(numbers)
        if sampled == 1:
            is_even = np.mean(steps == steps.min()) >= 0.5
        else:  # the steps that a sample skips add up, so they share a divisor
            unit = np.gcd.reduce(steps.clip(max=2**62).astype(np.int64))
            is_even = np.median(steps) <= SAMPLED_STEP * unit / sampled
        is_rare = objects - len(self.codes) <= (1 - DISTINCT_NAMES) * objects * sampled + 1e-9
        return bool(
            (len(self.codes) == objects and is_even) or (is_rare and ID_NAME.search(self.name))
        )


def surveys(source: Partition | Margins) -> Iterator[Survey]:
    margins = source if isinstance(source, Margins) else source.margins
    for name, levels, (codes, counts) in zip(
        margins.names, margins.levels, margins.columns, strict=True
    ):
        yield Survey(name, levels, codes, counts)
