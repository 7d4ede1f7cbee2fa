"""A table with every kind of column, and a comparison of summaries."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpuctx as gx
from gpuctx.runtime.backend import to_host


def mixed_frame():
    """Return 400 rows, of which only the last has some levels, an outcome and a fraction."""
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "k": generator.choice(["u", "v", "NA", None], 400),
            "x": generator.choice([1e9 + 1, 1e9 + 2, 1e9 + 7, np.nan], 400),
            "flag": generator.random(400) < 0.5,
            "answer": generator.choice(["yes", "No"], 400),
            "day": pd.Series(np.datetime64("2020-01-01") + np.arange(400) // 50).dt.date,
            "n": generator.integers(0, 4, 400),
        }
    )
    frame["fate"] = np.where(frame["flag"], "a", generator.choice(["a", "b", None], 400))
    frame.loc[399, ["k", "x", "answer", "n", "fate"]] = "last", 1e9 + 0.5, "YES", 1, "c"
    return frame


def counts_of(source):
    classes = gx.partition(source)
    first = (
        gx.evidence(classes, classes.outcomes[0])["condition"].tolist() if classes.outcomes else []
    )
    arrays = classes.first_rows, classes.sizes, classes.counts
    return (
        classes.outcomes,
        classes.left_out,
        classes.rows_read,
        first,
        [to_host(a).tolist() for a in arrays],
    )


def assert_same_moments(found, expected):
    ours, theirs = gx.correlation(found), gx.correlation(expected)
    assert ours.columns == theirs.columns
    assert_allclose(to_host(ours.matrix), to_host(theirs.matrix), atol=1e-10)
    assert_allclose(to_host(ours.means), to_host(theirs.means), rtol=1e-12)


def assert_same_summaries(found, expected):
    assert counts_of(found) == counts_of(expected)
    assert_same_moments(found, expected)


def assert_same_json(found, expected, path="result"):
    """Text, counts and order must be equal, and other numbers nearly so."""
    if isinstance(expected, dict):
        assert list(found) == list(expected), path
        for key in expected:
            assert_same_json(found[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, np.ndarray):
        assert_allclose(found, expected, rtol=1e-12, err_msg=path)
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected), path
        for at, pair in enumerate(zip(found, expected, strict=True)):
            assert_same_json(*pair, f"{path}[{at}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-8, abs=1e-9, nan_ok=True), path
    else:
        assert found == expected, path
