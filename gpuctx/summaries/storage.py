"""Summaries as Parquet files. docs/large-data.md gives the layout."""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.backend import HOST, to_host
from gpuctx.context.columns import Coded
from gpuctx.context.keys import Keys
from gpuctx.context.levels import Levels, find_levels
from gpuctx.errors import InputError
from gpuctx.files import replacing
from gpuctx.kernels import choose
from gpuctx.names import unique_names
from gpuctx.summaries.comoments import Comoments
from gpuctx.summaries.indicator import Indicator, column_sums
from gpuctx.summaries.panels import GAP, NUMBER
from gpuctx.summaries.tally import Tally

FORMAT = 1
KEY, CHECKSUM = b"gpuctx", b"gpuctx.crc32"
ROLES = {NUMBER: "number", GAP: "gap"}


def save_tally(
    tally: Tally, names: pa.Array | None, rows_read: int, left_out: int, path: Path
) -> None:
    """Write a row for each class and combination of decisions that occur together."""
    tally = tally.at(HOST)
    classes, combinations = np.nonzero(tally.counts)
    columns, levels = {}, {}
    for keys, rows in (tally.classes, classes), (tally.decisions, combinations):
        for at, (name, own) in enumerate(zip(keys.names, keys.levels, strict=True)):
            columns[name], levels[name] = own.values.take(keys.codes(at)[rows]), own
    extras = [tally.counts[classes, combinations], tally.first_rows[classes]]
    extras += [] if names is None else [names.take(classes)]
    columns.update(
        zip(unique_names(["count", "first_row", "first_object"], columns), extras, strict=False)
    )
    facts = {
        "kind": "partition",
        "attributes": tally.classes.names,
        "decisions": tally.decisions.names,
    }
    _write(pa.table(columns), facts, levels, int(tally.totals.sum()), rows_read, left_out, path)


def save_comoments(found: Comoments, rows_read: int, left_out: int, path: Path) -> None:
    """Write a row for each term. A level's value is in the column for its type."""
    names, roles = (
        np.array([name for name, _ in found.terms], object),
        np.array([role for _, role in found.terms], int),
    )
    matrix = to_host(found.matrix)
    columns = {
        "column": pa.array(names, pa.string()),
        "role": pa.array([ROLES.get(role, "level") for role in roles.tolist()], pa.string()),
        "origin": found.origin,
        "offset": found.offsets,
        "comoments": pa.LargeListArray.from_arrays(
            np.arange(len(names) + 1) * len(names), matrix.reshape(-1)
        ),
    }
    for name, levels in found.levels.items():
        own, key = (
            levels.values.take(pa.array(roles, mask=names != name)),
            _level_column(levels.values.type),
        )
        columns[key] = pc.coalesce(columns[key], own) if key in columns else own
    facts = {
        "kind": "moments",
        "attributes": found.attributes,
        "decisions": found.decisions,
        "omitted": sorted(found.omitted),
    }
    _write(pa.table(columns), facts, found.levels, found.count, rows_read, left_out, path)


def _level_column(kind: pa.DataType) -> str:
    return f"level {kind}"


def _write(
    table: pa.Table,
    facts: dict[str, Any],
    levels: Mapping[str, Levels],
    count: int,
    rows_read: int,
    left_out: int,
    path: Path,
) -> None:
    import pyarrow.parquet as pq

    described = {
        name: {
            "nominal": own.nominal,
            "type": base64.b64encode(pa.schema({"": own.values.type}).serialize()).decode(),
            "order": own.text(np.arange(len(own))).filter(own.values.is_valid()).to_pylist()
            if own.ordered
            else None,
            "cuts": own.cuts,
            "cut_labels": own.cut_labels,
        }
        for name, own in levels.items()
    }
    counts = {"objects": count, "rows_read": rows_read, "left_out": left_out, "length": len(table)}
    text = json.dumps({"format": FORMAT, **facts, **counts, "levels": described}).encode()
    table = table.replace_schema_metadata({KEY: text, CHECKSUM: str(zlib.crc32(text))})
    with replacing(path) as file:
        pq.write_table(
            table,
            file,
            compression="zstd",
            write_page_checksum=True,
            row_group_size=max(1, 2**28 * len(table) // (table.nbytes + 1)),
        )


def read_summary(path: Path) -> tuple[pa.Table, dict[str, Any]]:
    import pyarrow.parquet as pq

    with pa.OSFile(str(path)) as file:
        parquet = pq.ParquetFile(file, page_checksum_verification=True)
        stored = parquet.metadata.metadata or {}
        if KEY not in stored:
            raise InputError("it is no summary that gpuctx saved; read a table with gpuctx.read")
        facts = json.loads(stored[KEY])
        if isinstance(facts.get("format"), int) and facts["format"] > FORMAT:
            raise InputError(
                f"it is in format {facts['format']}, and this release reads up to {FORMAT}; upgrade gpuctx"
            )
        table = parquet.read()
    if stored[CHECKSUM] != str(zlib.crc32(stored[KEY])).encode() or len(table) != facts["length"]:
        raise ValueError("its description does not match it")
    return table, facts


def _type(described: Mapping[str, Any]) -> pa.DataType:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(described["type"]))).types[0]


def _coded(values: pa.ChunkedArray, described: Mapping[str, Any]) -> tuple[np.ndarray, Levels]:
    codes, levels = find_levels(values.combine_chunks().cast(_type(described)), exact=True)
    if (order := described["order"]) is not None:
        ranks = pc.index_in(levels.text(np.arange(len(levels))), pa.array(order, pa.large_string()))
        ranks = pc.if_else(levels.values.is_valid(), ranks, len(order)).to_numpy()
        if described["cuts"] is not None:  # every interval is a level, even if no object is in it
            codes, levels = ranks[codes], Levels(pa.array([*order, None], pa.large_string()))
        else:
            codes, levels = (
                np.argsort(np.argsort(ranks))[codes],
                Levels(levels.values.take(np.argsort(ranks))),
            )
    cuts = None if described["cuts"] is None else tuple(described["cuts"])
    return codes, Levels(
        levels.values, described["nominal"], order is not None, cuts, tuple(described["cut_labels"])
    )


def tally_from(table: pa.Table, facts: Mapping[str, Any]) -> tuple[Tally, pa.Array | None]:
    kernels = choose(HOST, len(table), table.num_columns)

    def distinct(names: Sequence[str]) -> tuple[Keys, np.ndarray, np.ndarray]:
        coded = [
            Coded.single(*_coded(table[name], facts["levels"][name]), at)
            for at, name in enumerate(names)
        ]
        return Keys.of(tuple(names), coded, len(table), kernels, HOST).distinct(kernels)

    (classes, labels, firsts), (joint, decided, _) = (
        distinct(facts["attributes"]),
        distinct(facts["decisions"]),
    )
    sizes, first_rows, *names = table.columns[len(classes.names) + len(joint.names) :]
    counts = Indicator(labels, len(classes), kernels).T @ Indicator(
        decided, len(joint), kernels, sizes.to_numpy()
    )
    tally = Tally(classes, first_rows.to_numpy()[firsts], joint, counts, column_sums(counts))
    if (
        tally.totals.sum() != facts["objects"]
        or counts.min() < 0
        or (np.diff(tally.first_rows) <= 0).any()
    ):
        raise ValueError("its counts do not add up")
    return tally, names[0].take(firsts).combine_chunks() if names else None


def comoments_from(table: pa.Table, facts: Mapping[str, Any]) -> Comoments:
    names, levels = table["column"].to_numpy(), {}
    roles = np.array(
        [NUMBER if role == ROLES[NUMBER] else GAP for role in table["role"].to_pylist()], int
    )
    for name, described in facts["levels"].items():
        values = table[_level_column(_type(described))].filter(names == name)
        roles[names == name], levels[name] = _coded(values, described)
    return Comoments(
        tuple(facts["attributes"]), tuple(facts["decisions"]), levels, frozenset(facts["omitted"]),
        list(zip(names.tolist(), roles.tolist(), strict=True)), facts["objects"],
        table["origin"].to_numpy(), table["offset"].to_numpy(),
        pc.list_flatten(table["comoments"]).to_numpy().reshape(len(table), len(table)).copy(),
    )  # fmt: skip
