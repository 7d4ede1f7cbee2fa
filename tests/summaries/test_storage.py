import datetime as dt
import decimal
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import MODERATE, examples
from tables import assert_same_moments, counts_of, mixed_frame

import gpuctx as gx


def reloaded(summary, folder):
    summary.save(folder / "summary.parquet")
    return gx.load(folder / "summary.parquet")


@given(examples())
def test_a_partition_comes_back_whole(xp, tmp_path, example):
    classes = gx.partition(example.context(xp))
    assert counts_of(reloaded(classes, tmp_path)) == counts_of(classes)


@given(examples(MODERATE, fewest=2))
def test_moments_come_back_whole(xp, tmp_path, example):
    summary = gx.moments(example.context(xp))
    assert_same_moments(reloaded(summary, tmp_path), summary)


def odd_table():
    return pa.table(
        {
            "rownames": ["p", "q", "r", "s"],
            "count": pd.Categorical(["low", None, "high", "low"], ["unused", "low", "high"]),
            "when": pa.array([0, 0, 5, None], pa.timestamp("s", "UTC")),
            "time": pa.array([dt.time(1)] * 4, pa.time32("s")),
            "price": [decimal.Decimal("1.10")] * 4,
            "x": np.array([0.1, 5, 9, 9], np.float32),
            "code": [3, 1, 2, 1],
            "d": [1, 0, 1, 1],
        }
    )


def odd_context():
    return gx.discretize(gx.Context(odd_table(), ["d", "code"], nominal="code"), {"x": [1, 2, 6]})


def test_types_order_cuts_and_names_are_kept(tmp_path):
    context = odd_context()
    loaded = reloaded(gx.partition(context), tmp_path)
    for function in gx.evidence, gx.attribute_evidence:
        assert function(loaded).to_pandas().equals(function(context).to_pandas())
    assert (
        loaded.cuts == {"x": (1, 2, 6)}
        and (loaded + gx.partition(context)).sizes.tolist() == [2] * 4
    )
    assert_same_moments(reloaded(gx.moments(context), tmp_path), context)
    assert reloaded(gx.partition(context, []), tmp_path).counts.tolist() == [[3, 2, 1, 1]]


def test_files_of_format_1_still_load():
    folder, context = Path(__file__).with_name("format-1"), odd_context()
    assert (
        gx.evidence(gx.load(folder / "partition.parquet"))
        .to_pandas()
        .equals(gx.evidence(context).to_pandas())
    )
    assert_same_moments(gx.load(folder / "moments.parquet"), context)


def test_yesterday_plus_today_is_a_recount(tmp_path):
    frame = mixed_frame()
    old, new, both = (
        gx.Context(f, "fate", weights="n") for f in (frame[:399], frame.iloc[399:, ::-1], frame)
    )
    classes, summary = (
        reloaded(make(old), tmp_path) + make(new) for make in (gx.partition, gx.moments)
    )
    assert counts_of(classes) == counts_of(both)
    assert_same_moments(summary, both)
    assert gx.pca(summary).variances == pytest.approx(gx.pca(both).variances)
    for function in gx.reduct, gx.core, gx.dependency, lambda source: repr(gx.rules(source, "a")):
        assert function(classes) == function(both)


def test_a_day_with_no_labels_in_a_column():
    days = {"k": [None, None], "x": [1, 2]}, {"k": ["a", None, "b"], "x": ["", "?", ""]}
    for first, second in days, days[::-1]:
        assert_same_moments(
            gx.moments(first) + gx.moments(second), {n: first[n] + second[n] for n in first}
        )


def test_days_add_up_in_order_and_in_one_spelling(tmp_path):
    def day(grades, answers):
        return gx.Context({"g": pd.Categorical(grades, ["lo", "mid", "hi"])}, answers)

    both = reloaded(gx.partition(day(["lo", "hi"], ["Yes", "No"])), tmp_path) + gx.partition(
        day(["mid"], ["yes"])
    )
    assert gx.attribute_evidence(both, "Yes")["value"].tolist() == ["lo", "mid", "hi"]
    assert both.outcomes == ("No", "Yes")


def test_a_saved_partition_is_a_table_of_frequencies(tmp_path, titanic_file):
    classes = gx.partition(gx.read(titanic_file, "survived", weights="people"))
    classes.save(path := tmp_path / "t.parquet")
    again = gx.partition(gx.read(path, "survived", weights="count", ignore="first_row"))
    assert again.counts.tolist() == classes.counts.tolist()


@pytest.mark.parametrize("make", [gx.partition, gx.moments])
@given(data=st.data())
def test_damage_never_gives_another_result(tmp_path, make, data):
    context, path = gx.Context(mixed_frame(), "fate"), tmp_path / "t.parquet"
    make(context).save(path)
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    path.write_bytes(content[: data.draw(st.sampled_from([None, None, None, -9]))])
    try:
        loaded = gx.load(path)
    except gx.InputError as error:
        assert "t.parquet" in str(error)
    else:
        assert (
            counts_of(loaded) == counts_of(context)
            if make is gx.partition
            else not assert_same_moments(loaded, context)
        )


def test_other_files_are_refused(tmp_path):
    table, path = pa.table({"a": [1]}), tmp_path / "t.parquet"
    with pytest.raises(gx.InputError, match="No such file"):
        gx.load(path)
    for metadata, message in (
        (None, "no summary that gpuctx saved"),
        ({"gpuctx": json.dumps({"format": 2})}, "format 2.*upgrade"),
    ):
        pq.write_table(table.replace_schema_metadata(metadata), path)
        with pytest.raises(gx.InputError, match=message):
            gx.load(path)
