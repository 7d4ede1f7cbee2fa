"""The definitions in plain Python, and random tables to try them on."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

PALETTES = {
    "bool": [False, True],
    "uint8": [0, 1],
    "int8": [-128, -1, 0, 127],
    "int64": [-3, 0, 1, 2, 2**53, 2**53 + 1],
    "uint64": [0, 1, 2**64 - 1],
    "float32": [0.0, 1.0, 2.0, 0.5, math.nan],
    "float64": [0.0, -0.0, 1.0, 3.0, 0.1, -2.5, math.nan, math.inf],
    "object": ["b", "a", "NA", "c", None],
}
MODERATE = {
    **{kind: PALETTES[kind] for kind in ("bool", "uint8", "int8", "float32", "object")},
    "float64": [-0.0, 1.0, 3.0, 0.1, -2.5, 1e3, math.nan],
}


@dataclass
class Example:
    columns: dict
    decision: np.ndarray
    weights: np.ndarray | None

    def rows(self):
        """Yield the number, values, decision and weight of each row that counts."""
        cells = zip(*(map(plain, column.tolist()) for column in self.columns.values()), strict=True)
        for number, row in enumerate(cells):
            decision = plain(self.decision.tolist()[number])
            weight = 1 if self.weights is None else int(self.weights[number])
            if decision is not None and weight:
                yield number, row, decision, weight

    def outcomes(self):
        values = sorted({decision for _, _, decision, _ in self.rows()})
        return [True] if set(values) <= {0, 1} else values

    def classes(self):
        """Return the first row, size and counts by outcome of each class."""
        found, outcomes = {}, self.outcomes()
        for number, row, decision, weight in self.rows():
            entry = found.setdefault(row, [number, 0, *[0] * len(outcomes)])
            entry[1] += weight
            if decision in outcomes:
                entry[2 + outcomes.index(decision)] += weight
        return found

    def take(self, rows):
        weights = None if self.weights is None else self.weights[rows]
        return Example({n: c[rows] for n, c in self.columns.items()}, self.decision[rows], weights)

    def context(self, xp):
        return xp.context(self.columns, self.decision, weights=self.weights)

    def design(self):
        """Return the names and values of the linear columns, with a row for each object."""
        objects = [row for _, row, _, weight in self.rows() for _ in range(weight)]
        names, columns = [], []
        for (name, given), values in zip(
            self.columns.items(), zip(*objects, strict=True), strict=True
        ):
            if given.dtype == object and any(given):
                for level in sorted(set(values), key=lambda value: (value is None, value)):
                    names.append(f"{name}={level or '?'}")
                    columns.append([value == level for value in values])
            else:
                known = [Fraction(value) for value in values if value is not None]
                mean = float(sum(known) / len(known)) if known else 0.0
                names.append(name)
                columns.append([mean if value is None else value for value in values])
        return names, np.array(columns, float).T


def plain(value):
    return None if value != value else value


def ratio(top, bottom):
    """Return a quotient of two (count, total) shares, with x/0 infinite and 0/0 NaN."""
    if not top[1] or not bottom[1] or (not top[0] and not bottom[0]):
        return math.nan
    return float(Fraction(*top) / Fraction(*bottom)) if bottom[0] else math.inf


@st.composite
def examples(draw, palettes=PALETTES, fewest=1):
    rows = draw(st.integers(fewest, 24))

    def column(kind, choices):
        used = draw(st.lists(st.sampled_from(choices), min_size=1, max_size=4))
        return np.array(draw(st.lists(st.sampled_from(used), min_size=rows, max_size=rows)), kind)

    kinds = ["bool", *draw(st.lists(st.sampled_from(list(palettes)), max_size=4))]
    columns = {f"c{at}": column(kind, palettes[kind]) for at, kind in enumerate(kinds)}
    kind = draw(st.sampled_from(["bool", "int8", "float32", "object"]))
    decision = column(kind, PALETTES[kind])
    weights = column("int64", [0, 1, 2, 5]) if draw(st.booleans()) else None
    for row in draw(st.permutations(range(rows)))[:fewest]:  # so that enough rows count
        decision[row] = PALETTES[kind][1]
        if weights is not None:
            weights[row] = 3
    return Example(columns, decision, weights)
