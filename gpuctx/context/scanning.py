"""Making a context from files that are read again for each pass."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import pyarrow as pa

from gpuctx.context.calls import call, written
from gpuctx.context.context import Context, made_by, rows_of
from gpuctx.context.files import Paths, context_of, inputs_of, naming_files, read_inputs
from gpuctx.runtime.cluster import check_client
from gpuctx.sources.batches import Source, source_of
from gpuctx.sources.formats import CHECKED_NAMES, ROW_NAME_HEADINGS, format_of, names_rows
from gpuctx.sources.formats.inputs import Input, Options
from gpuctx.sources.formats.parts import PARTS, FilePart
from gpuctx.sources.paths import expanded
from gpuctx.sources.source import Stream

LARGE_FROM_BYTES = 2**28
EXPANSION = 8  # of compressed text, about


def scan(
    paths: Paths,
    decision: Any = None,
    *,
    format: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    decimal: str | None = None,
    names: Sequence[str] | None = None,
    client: Any = None,
    **options: Any,
) -> Context:
    """Like `read`, but the rows of CSV, Parquet and .npy files are never all in memory.

    Other formats, and streams, are read whole. With a Dask `client`, its workers read the files,
    which they must see at the same paths.
    """
    files = inputs_of(paths, options)
    how = Options(format, header, separator, encoding, decimal, sheet)
    if client is not None:
        check_client(client)
    called = call(
        "gx.scan", written(paths) or "paths", decision=decision, **vars(how), names=names, **options
    )
    if not _can_scan(files, how):
        return made_by(read_inputs(files, how, decision, names, options), called)
    parts, empty = PARTS[format_of(files, how)](
        [replace(file, path=file.path.absolute()) for file in files], how
    )
    headings = empty.column_names if isinstance(empty, pa.Table) else []
    with naming_files(files, how):
        source = source_of(empty, names)
        stream = Stream(
            parts, dict(zip(source.names, source_of(empty).names, strict=True)), client=client
        )
        named = bool(headings) and headings[0] in ROW_NAME_HEADINGS and _names_rows(source, stream)
        source = replace(source, has_row_names=named, stream=stream)
        context = context_of(source, decision, decimal=decimal, **options)
    rows = rows_of(context)
    context.notes = tuple(
        dict.fromkeys([*(n for part in rows.stream.parts for n in part.notes), *context.notes])
    )
    unnamed = {name for name, heading in zip(source.names, headings, strict=False) if not heading}
    void = {name for name, reading in rows.readings.items() if name in unnamed and reading.is_empty}
    kept = [name for name in context.attributes if name not in void]
    return made_by(context.select(kept) if void else context, called)


def _can_scan(files: Sequence[Input], how: Options) -> bool:
    kind = format_of(files, how)
    return kind in PARTS and all(
        f.content is None and (kind == "csv" or not f.is_compressed) for f in files
    )


def _names_rows(source: Source, stream: Stream) -> bool:
    """Whether the first column names the rows of every file."""
    firsts: dict[Path, int] = {}
    for at, part in enumerate(stream.parts):
        firsts.setdefault(cast(FilePart, part).file.path, at)
    for at in firsts.values():
        head: list[pa.Array] = []
        for piece in stream.sources(at, source.names[:1]):
            try:
                head += piece.first_as_text().chunks
            except pa.ArrowException:  # no name is of such a type
                return False
            if sum(map(len, head)) >= CHECKED_NAMES:
                break
        if not names_rows("", pa.chunked_array(head, pa.large_string())):
            return False
    return True


def is_large(paths: Sequence[Path], format: str | None) -> bool:
    """Whether files would take so much memory that they had better be scanned."""
    files = [Input(path) for given in paths for path in expanded(given) if path.is_file()]
    if not files or not _can_scan(files, how := Options(format)):
        return False
    if format_of(files, how) == "parquet":
        parts, empty = PARTS["parquet"](files, how)
        return bool(
            8 * empty.num_columns * sum(part.length or 0 for part in parts) >= LARGE_FROM_BYTES
        )
    return (
        sum(f.path.stat().st_size * (EXPANSION if f.is_compressed else 1) for f in files)
        >= LARGE_FROM_BYTES
    )
