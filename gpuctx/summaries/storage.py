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

from gpuctx.encoding.columns import Coded
from gpuctx.encoding.keys import Keys, Unpacked
from gpuctx.encoding.levels import Levels, find_levels
from gpuctx.errors import InputError
from gpuctx.kernels import choose
from gpuctx.names import unique_names
from gpuctx.results.writers import replacing
from gpuctx.runtime.backend import HOST, to_host
from gpuctx.summaries.counts.indicator import Indicator, column_sums
from gpuctx.summaries.counts.tally import Tally
from gpuctx.summaries.moments.comoments import Comoments
from gpuctx.summaries.moments.panels import GAP, NUMBER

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
    names = np.array([name for name, _ in found.terms], object)
    roles = np.array([role for _, role in found.terms], int)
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
        own = levels.values.take(pa.array(roles, mask=names != name))
        key = _level_column(levels.values.type)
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
            "ordered": own.ordered,
            "values": _encoded(own.values if own.ordered else own.values[:0]),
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
                f"it is in format {facts['format']}, and this release reads up to {FORMAT}; "
                "upgrade gpuctx"
            )
        table = parquet.read()
    if stored[CHECKSUM] != str(zlib.crc32(stored[KEY])).encode() or len(table) != facts["length"]:
        raise ValueError("its description does not match it")
    return table, facts


def _encoded(values: pa.Array) -> str:
    table, buffer = pa.table({"": values}), pa.BufferOutputStream()
    with pa.ipc.new_stream(buffer, table.schema) as writer:
        writer.write_table(table)
    return base64.b64encode(buffer.getvalue()).decode()


def _listed(described: Mapping[str, Any]) -> pa.Array:
    return pa.ipc.open_stream(base64.b64decode(described["values"])).read_all()[0].combine_chunks()


def _coded(values: pa.ChunkedArray, described: Mapping[str, Any]) -> tuple[np.ndarray, Levels]:
    """The levels that have an order come first, whether or not any object has them."""
    listed, cuts = _listed(described), described["cuts"]
    both = pa.concat_arrays([listed, values.combine_chunks().cast(listed.type)])
    codes, levels = find_levels(both, exact=True)
    facts = described["nominal"], described["ordered"], None if cuts is None else tuple(cuts)
    return codes[len(listed) :], Levels(levels.values, *facts, tuple(described["cut_labels"]))


def tally_from(table: pa.Table, facts: Mapping[str, Any]) -> tuple[Tally, pa.Array | None]:
    kernels = choose(HOST, len(table), table.num_columns)

    def distinct(names: Sequence[str]) -> tuple[Keys, np.ndarray, np.ndarray]:
        coded = [
            Coded.single(*_coded(table[name], facts["levels"][name]), at)
            for at, name in enumerate(names)
        ]
        return Unpacked.of(tuple(names), coded, len(table)).packed(kernels, HOST).distinct(kernels)

    classes, labels, firsts = distinct(facts["attributes"])
    joint, decided, _ = distinct(facts["decisions"])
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
    codes = {"level": 0} | {name: role for role, name in ROLES.items()}
    roles = np.array([codes[role] for role in table["role"].to_pylist()], int)
    for name, described in facts["levels"].items():
        values = table[_level_column(_listed(described).type)].filter(names == name)
        roles[names == name], levels[name] = _coded(values, described)
    return Comoments(
        tuple(facts["attributes"]), tuple(facts["decisions"]), levels, frozenset(facts["omitted"]),
        list(zip(names.tolist(), roles.tolist(), strict=True)), facts["objects"],
        table["origin"].to_numpy(), table["offset"].to_numpy(),
        pc.list_flatten(table["comoments"]).to_numpy().reshape(len(table), len(table)).copy(),
    )  # fmt: skip
