"""Numbers with many values: cut from fine bins, or grouped by their own bits."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import assert_same_json, counts_of

import gpuctx as gx
from gpuctx.encoding import codes
from gpuctx.selection import binning
from gpuctx.selection.edges import fine_edges, roundest

ROWS = 200_000


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(binning, "BINNED_ABOVE_ROWS", 2500)


def measurements(rows):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": generator.normal(size=rows).astype(np.float32),
            "price": generator.lognormal(5, 2, rows).round(2),
            "count": generator.integers(-(10**6), 10**6, rows),
            "grade": generator.integers(0, 40, rows) / 4,
            "id": np.arange(rows) + 7,
        }
    )
    odds = 2 * frame["size"] + (frame["price"] > 300) + frame["count"] / 10**6 + frame["grade"] / 9
    frame["fate"] = np.where(
        generator.random(rows) < 0.1, np.nan, generator.logistic(size=rows) < odds
    )
    frame["n"] = generator.integers(0, 3, rows)
    frame.loc[::17, "price"], frame.loc[::400, "size"] = np.nan, np.inf
    return frame


def without_the_call(analysis):
    return json.loads(analysis.to_json()) | {"backend": None}


@pytest.mark.parametrize("method", ["auto", "mdl", "quantile", "uniform"])
def test_cuts_are_the_same_on_every_backend_and_block_size(xp, block_rows, small_sample, method):
    frame = measurements(6000)
    expected = gx.discretize(gx.Context(frame, "fate", weights="n", backend="cpu"), method)
    block_rows(1700)
    columns = {name: frame[name].to_numpy() for name in frame}
    found = gx.discretize(xp.context(columns, "fate", weights="n"), method)
    assert found.cuts == expected.cuts and found.cuts["size"]
    assert counts_of(found) == counts_of(expected)
    assert ("size, price, count, id were" in " ".join(found.notes)) == (method != "uniform")


def test_an_analysis_is_the_same_on_every_backend(xp, block_rows, small_sample):
    frame = measurements(4000).drop(columns="n").replace(np.inf, 9.0)
    expected = gx.analyze(gx.Context(frame, "fate", backend="cpu"))
    found = gx.analyze(xp.context({name: frame[name].to_numpy() for name in frame}, "fate"))
    assert_same_json(without_the_call(found), without_the_call(expected))
    assert found.ids == ("id",) and "size, price, count were chosen" in " ".join(found.notes)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_scan_is_cut_as_a_table_in_memory(tmp_path, small_sample, suffix):
    frame = measurements(6000).astype({"size": float}).replace(np.inf, 9.0)
    for at in range(4):
        part, path = frame[1500 * at : 1500 * at + 1500], tmp_path / f"{at}{suffix}"
        part.to_csv(path, index=False) if suffix == ".csv" else part.to_parquet(path)
    read, scanned = (opened(tmp_path, "fate") for opened in (gx.read, gx.scan))
    assert gx.discretize(scanned).cuts == gx.discretize(read).cuts
    assert str(gx.analyze(scanned)) == str(gx.analyze(read))


def test_counts_are_exact():
    frame = measurements(ROWS)
    analysis = gx.analyze(gx.Context(frame.drop(columns="id"), "fate", weights="n"))
    counted, found = frame.dropna(subset="fate").query("n > 0"), analysis.attribute_evidence
    for name in "size", "price", "count":
        numbers = counted[name].astype(str).astype(float)  # as they are written
        codes = np.where(numbers.isna(), 99, np.searchsorted(analysis.cuts[name], numbers))
        sums = counted.assign(hits=counted["n"] * counted["fate"]).groupby(codes).sum()
        own = found[found["attribute"] == name]
        assert (own["support"].tolist(), own["hits"].tolist()) == (
            list(sums["n"]),
            list(sums["hits"]),
        )
    facts = {column.name: (column.values, column.missing) for column in analysis.columns}
    assert facts["price"] == (None, counted["n"][counted["price"].isna()].sum())
    assert facts["grade"] == (40, 0)


@pytest.mark.parametrize("threshold", [0.1, 0.6, 0.7, 0.9])  # whose float32s lie above and below
@pytest.mark.parametrize("table", [dict, pa.table])
def test_float32_is_counted_as_it_is_written(table, threshold):
    x = np.random.default_rng(0).random(ROWS, np.float32)
    x[:9] = threshold
    above = x > np.float32(threshold)
    analysis = gx.analyze(gx.Context(table({"x": x}), above))
    assert analysis.cuts == {"x": (threshold,)} and analysis.dependency == 1
    assert analysis.attribute_evidence["support"].tolist() == [(~above).sum(), above.sum()]


@pytest.mark.parametrize(("low", "high"), [(900, 1100), (5, 16), (1, 5)])
def test_a_running_total_is_no_id(low, high):
    rows, total = np.arange(ROWS), np.random.default_rng(0).integers(low, high, ROWS).cumsum()
    with_gaps = 10 * np.flatnonzero(np.random.default_rng(0).random(2 * ROWS) < 0.8)[:ROWS]
    analysis = gx.analyze(gx.Context({"total": total, "row": with_gaps}, rows > 70_000))
    assert (analysis.ids, analysis.selected) == (("row",), ("total",))


def test_heavy_rows_are_not_missed():
    x = np.arange(1.0, 10**6 + 1)
    cut = gx.discretize(gx.Context({"x": x}, weights=(1e9 / x**1.5).astype(int) + 1), "quantile")
    assert cut.cuts == {"x": (1, 3, 14)}
    x, weights = np.random.default_rng(0).normal(size=10**6), np.ones(10**6, int)
    weights[:20] = 10**6
    cuts = gx.discretize(gx.Context({"x": x}, weights=weights), "quantile").cuts["x"]
    shares = np.bincount(np.searchsorted(cuts, x), weights) / weights.sum()
    assert shares == pytest.approx([0.2] * 5, abs=0.05)


@pytest.mark.parametrize("seed", range(6))
def test_a_scan_bins_the_same_columns(tmp_path, seed):
    generator = np.random.default_rng(seed)
    x = np.where(generator.random(100_000) < 0.005, generator.random(100_000), np.nan)
    pq.write_table(pa.table({"x": x}), path := tmp_path / "sparse.parquet")
    read, scanned = (gx.discretize(opened(path), "quantile") for opened in (gx.read, gx.scan))
    assert (read.cuts, read.notes) == (scanned.cuts, scanned.notes)


def test_a_scan_keeps_its_keys_short(tmp_path):
    cells = np.random.default_rng(0).integers(0, 60_000, (4, 100_000))
    pq.write_table(pa.table(list(cells), list("abcd")), path := tmp_path / "codes.parquet")
    assert gx.partition(gx.scan(path)).tally.keys.layout.words == 1


@pytest.mark.parametrize("spread", [1500, 5000, 10**6])
def test_integers_that_float64_cannot_tell_apart(spread):
    x = 2**62 + np.random.default_rng(0).integers(0, spread, ROWS)
    above = x.astype(float) > float(2**62 + spread // 2)
    assert (gx.classifier(gx.Context({"x": x}, above)).predict({"x": x}) == above).mean() > 0.99
    assert len(gx.analyze(gx.Context({"above": above}, x)).outcomes) > 1


@pytest.mark.parametrize("scale", [1e-310, 1e-30, 1e300])
def test_numbers_of_any_size(scale):
    x = np.random.default_rng(0).random(ROWS) * scale
    (cut,) = gx.discretize({"x": x}, "quantile", intervals=2).cuts["x"]
    assert (x <= cut).mean() == pytest.approx(0.5, abs=0.005)


def test_the_classes_of_an_analysis_are_those_of_the_numbers_themselves():
    x = np.random.default_rng(0).integers(0, 60_000, ROWS) / 8
    analysis = gx.analyze(gx.Context({"x": x, "k": x > 9}, x % 1 == 0))
    assert analysis.classes == len(np.unique(x))


def test_up_to_the_samples_size_cuts_are_exact():
    x = np.random.default_rng(0).random(binning.BINNED_ABOVE_ROWS + 1)
    exact, in_bins = (gx.discretize(gx.Context({"x": own}, own > 0.31234)) for own in (x[1:], x))
    assert gx.dependency(exact) == 1 and not exact.notes
    assert 0.99 < gx.dependency(in_bins) < 1 and "32,768 rows" in in_bins.notes[0]


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("draw", "threshold"),
    [
        (lambda g: g.random(ROWS), 0.3),
        (lambda g: g.normal(size=ROWS), 4),  # a handful of rows, which the sample may lack
        (lambda g: g.normal(size=ROWS), -3.5),
        (lambda g: g.lognormal(5, 2, ROWS).round(2), 1000),
        (lambda g: g.normal(size=ROWS).clip(0), 0),  # a heap at one end
        (lambda g: g.normal(size=ROWS).clip(0.1), 0.1),
    ],
)
def test_a_round_threshold_is_found(draw, threshold, kind):
    x = draw(np.random.default_rng(1)).astype(kind)
    context = gx.discretize(gx.Context({"x": x}, x > kind(threshold)))
    assert context.cuts == {"x": (threshold,)} and gx.dependency(context) == 1


@pytest.mark.parametrize("share", [0.00005, 0.001, 0.2])
@pytest.mark.parametrize("value", [-999, 9999, np.inf, -np.inf])
def test_a_far_value_is_cut_off_however_rare(share, value):
    x = np.random.default_rng(0).normal(size=ROWS)
    x[: int(share * ROWS)] = value
    assert gx.dependency(gx.discretize(gx.Context({"x": x}, x == value))) == 1


def test_a_heap_among_other_numbers_gets_an_interval_of_its_own():
    x = np.random.default_rng(0).normal(size=ROWS)
    x[::5] = 0.123456
    assert gx.dependency(gx.discretize(gx.Context({"x": x}, x == 0.123456))) == 1


@pytest.mark.parametrize("intervals", [2, 5, 100])
@pytest.mark.parametrize("weighted", [False, True])
def test_quantiles_give_equal_shares(intervals, weighted):
    x = np.random.default_rng(0).lognormal(size=ROWS)
    weights = np.where(x > 5, 40, 1) if weighted else None
    cut = gx.discretize(gx.Context({"x": x}, weights=weights), "quantile", intervals=intervals)
    sizes = np.bincount(np.searchsorted(cut.cuts["x"], x), weights)
    below = sizes.cumsum() / sizes.sum()
    assert abs(below - np.arange(1, intervals + 1) / intervals).max() < min(0.005, 0.25 / intervals)


def test_equal_widths_come_from_every_row():
    x = np.random.default_rng(0).random(ROWS) * 10
    x[:5] = -100, 400, np.inf, np.nan, 5000
    context = gx.Context({"x": x}, np.where(x == 5000, np.nan, 1))
    assert gx.discretize(context, "uniform").cuts == {"x": (0, 100, 200, 300)}


def test_ids_are_told_from_numbers_that_repeat_in_runs():
    rows = np.arange(ROWS)
    noise = np.random.default_rng(0).random(ROWS) < 0.5
    context = gx.Context({"row": rows, "visit": rows // 2, "time": rows * np.pi}, noise)
    assert gx.analyze(context).ids == ("row",)
    ranking = gx.importance(context)
    assert ranking["mutual_information"][0] == pytest.approx(np.log(2), abs=1e-4)


def test_dates_are_cut_as_dates_and_split_exactly():
    when = np.datetime64("2020-01-01") + np.arange(ROWS).astype("timedelta64[m]")
    late = when > np.datetime64("2020-03-01")
    context = gx.Context({"when": when, "other": when[::-1]}, late)
    analysis = gx.analyze(context, split_by="other")
    assert analysis.cut_labels["when"][0].startswith(("2020-02-29", "2020-03-01"))
    assert analysis.held_out.rows == ROWS // 4
    assert [column.kind for column in analysis.columns] == ["date", "date", "binary"]


def test_a_measured_decision_is_cut_at_its_quintiles():
    x = np.random.default_rng(0).normal(size=(ROWS, 2))
    analysis = gx.analyze(gx.Context(x, "a1"))
    assert [count / ROWS for count in analysis.positives.values()] == pytest.approx(
        [0.2] * 5, abs=0.01
    )


def test_a_sample_in_which_no_row_counts():
    x, decision = np.random.default_rng(0).random(10**6), np.full(10**6, np.nan)
    decision[:8] = x[:8] > np.median(x[:8])
    cut = gx.discretize(gx.Context({"x": x}, decision), "quantile", intervals=2)
    assert gx.dependency(cut) == 1


def test_no_copy_of_the_numbers_is_made():
    matrix = np.random.default_rng(0).standard_normal((10**6, 16), np.float32)
    context = gx.Context(matrix, matrix[:, 0] > 1, backend="cpu")
    gx.discretize(context)
    tracemalloc.start()
    gx.discretize(context)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < matrix.nbytes * 0.75


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.integers(1, 900))
def test_any_sample_gives_few_enough_rising_edges(values, repeats):
    numbers = np.sort([*values * repeats, *np.linspace(-1, 1, 3 * repeats)])
    edges = fine_edges(numbers, numbers, 255)
    assert 0 < len(edges) < 255 and np.isfinite(edges).all() and (edges[1:] > edges[:-1]).all()


def test_the_roundest_number():
    ranges = [(0.297, 0.304), (0.31, 0.39), (-0.2, 7), (141, 144.5), (1e-9, 3e-9), (990, 1000)]
    assert roundest(*np.array(ranges).T).tolist() == [0.3, 0.35, 0, 143, 2e-9, 990]


def test_cuts_may_be_a_devices_array(xp):
    context, cuts = xp.context({"x": np.arange(9.0)}), xp.array([2.0, 5.5])
    for given_cuts in cuts, [cuts[0], cuts[1]]:
        assert gx.discretize(context, {"x": given_cuts}).cuts == {"x": (2, 5.5)}


@pytest.mark.parametrize("kind", ["bool", "uint8", "int8", "int64", "uint64"])
def test_cuts_beyond_a_types_range(xp, kind):
    context = xp.context({"x": np.array([0, 1, 1], kind)}, np.array([0, 1, 1]))
    cut = gx.discretize(context, {"x": [-1e30, -300, 0.5, 300, 1e30]})
    assert gx.evidence(cut)["condition"].tolist() == ["x = (-300, 0.5]", "x = (0.5, 300]"]


@pytest.mark.parametrize("length", [5000, 2100])
def test_raw_numbers_give_the_same_classes(xp, monkeypatch, block_rows, tmp_path, length):
    generator = np.random.default_rng(0)
    real = generator.normal(size=(2500, 2)).astype(np.float32)[generator.integers(0, 2500, 5000)]
    real[:50, 0], real[50:60, 0], real[60:70, 0], real[70:80, 0] = np.nan, -np.nan, 0.0, -0.0
    real[:80, 1], real[3000:, 1] = 0.5, 1.0  # the last blocks have one value there
    columns = {"a": real[:, 0], "k": real[:, 0] > 0, "b": real[:, 1]}
    columns["n"] = -(2**60) + 5 * np.nan_to_num(real[:, 0] * 1e6).astype(np.int64)
    decision = generator.integers(0, 3, 5000)
    expected = gx.partition(gx.Context(columns, decision, backend="cpu"))
    monkeypatch.setattr(codes, "RAW_FROM_ROWS", 1)
    monkeypatch.setattr(codes, "PROBED_ROWS", 1024)
    monkeypatch.setattr(codes, "SHARE_SEEN_ONCE", 0.5)
    block_rows(length)
    found = gx.partition(xp.context(columns, decision))
    assert bool(found.tally.keys.raw_columns) == (length == 5000)
    found.save(tmp_path / "classes.parquet")
    for ours, theirs in [
        (found, expected),
        (gx.load(tmp_path / "classes.parquet"), expected),
        (found + found, expected + expected),
        (found + expected, expected + expected),
        (found.select(["n", "k"]), expected.select(["n", "k"])),
    ]:
        assert counts_of(ours) == counts_of(theirs)
    assert_same_json(*(gx.attribute_evidence(own, 1).records() for own in (found, expected)))
    assert gx.core(found) == gx.core(expected) and gx.reduct(found) == gx.reduct(expected)
