"""Writing tables as CSV, Parquet and strict JSON: a chunk at a time, and whole or not at all."""

import contextlib
import json
import math
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpuctx.errors import InputError
from gpuctx.results.text import printable

FORMULA = r"^('*[=+\-@\t\r])"  # any apostrophes of its own get one more, so reading can undo it
GUARDED = r"(?s)^'('*[=+\-@\t\r](.*[^'])?)$"  # but what also ends with one is in single quotes
HARMLESS = r"^[+-]?[\d.]*$"


def suffix_among(path: Path, suffixes: Sequence[str]) -> str:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: its name must end in one of {', '.join(suffixes)}")
    return path.suffix.lower()


def write_csv(chunks: Iterable[pa.Table], file: BinaryIO, terminal: bool = False) -> None:
    """Write CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    for index, cells in enumerate(chunks):
        columns = [_as_text(column, terminal) for column in cells.columns]
        names = _as_text(pa.array(cells.column_names, pa.string()), terminal).to_pylist()
        buffer = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=index == 0)
        pyarrow.csv.write_csv(pa.table(columns, names), buffer, options)
        file.write(buffer.getvalue())


def _as_text(column: Any, terminal: bool) -> Any:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type not in (pa.string(), pa.large_string()):
        return column
    if pc.any(pc.match_substring_regex(column, FORMULA)).as_py():
        quoted = pc.replace_substring_regex(column, FORMULA, r"'\1")
        quoted = pc.replace_substring_regex(quoted, rf"(?s)({FORMULA}.*')$", r"\1 ")
        column = pc.if_else(pc.match_substring_regex(column, HARMLESS), column, quoted)
    if terminal:
        return pa.array([cell and printable(cell) for cell in column.to_pylist()], column.type)
    return column


def write_parquet(chunks: Iterable[pa.Table], file: BinaryIO) -> None:
    """There must be at least one chunk, which may have no rows."""
    import pyarrow.parquet as pq

    rest = iter(chunks)
    first = next(rest)
    with pq.ParquetWriter(file, first.schema, write_page_checksum=True) as writer:
        writer.write_table(first)
        for chunk in rest:
            writer.write_table(chunk.cast(first.schema))


def write_json(records: Iterable[dict[str, Any]], file: BinaryIO) -> None:
    file.write(b"[")
    file.writelines(
        f"{',' if at else ''}\n{dumps(record)}".encode() for at, record in enumerate(records)
    )
    file.write(b"\n]\n")


def dumps(value: Any, indent: int | None = None) -> str:
    """Return JSON with `"inf"` for infinity, `null` for NaN, and text for dates."""
    return json.dumps(_strict(value), allow_nan=False, default=str, indent=indent)


def _strict(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    return [_strict(item) for item in value] if isinstance(value, list | tuple) else value


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a draft, which takes the file's place once it is complete."""
    target = path.resolve()
    draft = target.with_name(f".gpuctx-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
