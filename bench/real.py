"""The rows about tables of real numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import gpuctx as gx
from bench import tables
from bench.harness import Case, one_read


def binning() -> Iterator[Case]:
    import lightgbm

    matrix, decision = tables.floats(10**6, 28)

    def check(classes: gx.Partition, dataset: Any) -> None:
        """The bins differ, so compare ours with NumPy's count between the same cuts."""
        assert classes.count == dataset.num_data()
        for at, (name, cuts) in enumerate(classes.cuts.items()):
            codes = np.searchsorted(np.float32(cuts), matrix[:, at])
            expected = np.bincount(codes, decision)
            np.testing.assert_equal(gx.attribute_evidence(classes.select(name))["hits"], expected)

    yield Case(
        "`discretize` and `partition`, 1,000,000 × 28 float32",
        6,
        lambda: gx.partition(gx.discretize(gx.Context(matrix, decision, backend="cpu"))),
        {
            "LightGBM's `Dataset`": lambda: lightgbm.Dataset(
                matrix, decision, params={"verbose": -1}
            ).construct()
        },
        check,
        limit=one_read(matrix),
    )


ROWS = {"R4": binning}
