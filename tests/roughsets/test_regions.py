import numpy as np
import pytest

import gpuctx as gx


def ninths(xp):
    """Return classes in which the outcome's probability is 0, 1/5, 2/5, 7/9 and 1."""
    weights = np.array([0, 3, 1, 4, 2, 3, 7, 2, 4, 0])
    return xp.context(np.arange(10)[:, None] // 2, np.arange(10) % 2 == 0, weights=weights)


def test_the_approximations(xp):
    table = gx.regions(ninths(xp), True)
    assert table["region"].tolist() == ["negative", *["boundary"] * 3, "positive"]
    assert xp.host(table[table["action"] != "reject"]["support"]).sum() == 23


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 7 / 9, "beta": 1 / 5},
        {"losses": (0, 2, 6, 8, 1, 0)},
        {"losses": [[0, 0.2, 0.6], [0.8, 0.1, 0]]},
    ],
)
def test_thresholds_include_their_ends(xp, options):
    table = gx.regions(ninths(xp), True, **options)
    assert table["action"].tolist() == ["reject", "reject", "defer", "accept", "accept"]
    assert "0.7778 or more, and reject at 0.2 or less" in table.notes[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0.5, "beta": 0.5}, r"beta \(0.5\) must be below alpha \(0.5\)"),
        ({"alpha": 1.5}, "alpha must be a probability"),
        ({"beta": np.nan}, "beta must be a probability"),
        ({"losses": (0, 2, 6)}, "six finite numbers"),
        ({"losses": (0, 2, np.inf, 8, 1, 0)}, "six finite numbers"),
        ({"losses": (6, 2, 0, 8, 1, 0)}, "must be in order"),
        ({"losses": (0, 5, 6, 8, 7, 0)}, "deferring, which never pays"),
        ({"losses": (0, 2, 6, 8, 1, 0), "alpha": 0.9}, "not both"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(gx.InputError, match=message):
        gx.regions(gx.Context({"a": [0, 1]}, [0, 1]), True, **options)
