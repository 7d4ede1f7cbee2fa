"""CSV files, as columns of text. `parsing` gives them their types."""

import codecs
import csv
import io
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpuctx.errors import InputError
from gpuctx.readers.cells import tidy_text
from gpuctx.text import plural

SEPARATORS = ",;\t|"
SAMPLE_LINES = 50
BLOCK_BYTES = 2**22  # a row must fit in one block
TEXT = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class TextFormat:
    header: bool = True
    separator: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"unknown encoding {self.encoding!r}; try cp1252 or utf-16") from None
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(f"the separator must be one ASCII character, not {mark!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")


def read_csv(path: Path, text_format: TextFormat) -> pa.Table:
    """Read every column as dictionary-encoded text, without the rows that are blank."""
    try:
        separator, width = _layout(path, text_format)
        table = _read_cells(path, text_format.encoding, separator, width)
    except (UnicodeError, pa.ArrowInvalid) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise InputError(
                f"it is not {text_format.encoding} text; name its encoding with --encoding "
                "(encoding=), such as cp1252 or utf-16"
            ) from error
        if "straddl" in str(error):
            raise InputError(
                f"a row is longer than the limit of {BLOCK_BYTES >> 20} MiB; is a quote left open?"
            ) from error
        raise
    _check_quotes(path, text_format.encoding, separator, table)
    table = _without_blank_rows(table)
    if not text_format.header or not table.num_rows:
        return table
    headings = [column[0].as_py().strip() for column in table.columns]
    # The headings are still in the dictionaries, where they would pass for values.
    columns = [_without_first_row(column) for column in table.columns]
    kept = [i for i, name in enumerate(headings) if name or _filled(columns[i]).true_count]
    return pa.table([columns[i] for i in kept], [headings[i] for i in kept])


def _opened(path: Path, encoding: str) -> io.TextIOWrapper:
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    return io.TextIOWrapper(pa.input_stream(str(path)), "utf-8-sig" if is_utf8 else encoding)


def _layout(path: Path, text_format: TextFormat) -> tuple[str, int]:
    """Return the separator and the number of columns, from the first lines."""
    with _opened(path, text_format.encoding) as file:
        lines = (line for line in iter(lambda: file.readline(BLOCK_BYTES), "") if line != "\n")
        sample = list(itertools.islice(lines, SAMPLE_LINES))
    if any("\0" in line for line in sample):
        raise UnicodeError
    if not any(map(str.strip, sample)):
        raise InputError("the table has no rows")
    widths = {mark: _widths(sample, mark) for mark in text_format.separator or SEPARATORS}

    def merit(mark: str) -> tuple[int, bool, int]:
        """Prefer what splits most rows alike. A comma may be decimal, so it yields on a tie."""
        counts = widths[mark]
        usual = max(counts, key=counts.count)
        return counts.count(usual) * (usual > 1 and counts[0] > 1), mark != ",", usual

    best = max(widths, key=merit)
    if not merit(best)[0]:  # one column, or a first line that is a title
        best = max(widths, key=lambda mark: min(widths[mark][-3:]))
    return best, widths[best][0]


def _widths(lines: list[str], separator: str) -> list[int]:
    try:
        rows = csv.reader(lines, delimiter=separator)
        return [len(row) for row in rows if len(row) > 1 or "".join(row).strip()] or [1]
    except csv.Error:  # a cell too long for this module; the first line must then do
        return [lines[0].count(separator) + 1]


def _read_cells(path: Path, encoding: str, separator: str, width: int) -> pa.Table:
    names, ragged = [f"a{i}" for i in range(width)], []

    def skip_if_blank(row: Any) -> str:
        if row.text.strip(separator + " \t"):
            ragged.append(row)
        return "error" if ragged else "skip"

    def read(on_ragged_row: Any) -> pa.Table:
        threads = on_ragged_row is None  # only a single thread can number the rows
        return pyarrow.csv.read_csv(
            str(path),
            pyarrow.csv.ReadOptions(
                use_threads=threads, block_size=BLOCK_BYTES, column_names=names, encoding=encoding
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT)),
        )

    try:
        return read(None)
    except pa.ArrowInvalid as error:
        if "columns, got" not in str(error):
            raise
    with _opened(path, encoding) as file:  # Arrow cannot show a row that it cannot decode
        while file.read(BLOCK_BYTES):
            pass
    try:
        return read(skip_if_blank)
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        row = ragged[0]
        raise InputError(
            f"row {row.number:,} ({row.text[:60]!r}) has {plural(row.actual_columns, 'cell')}, but "
            f"the first has {width:,}; mend it, remove any title above the header, "
            "or pass --separator"
        ) from error


def _check_quotes(path: Path, encoding: str, separator: str, table: pa.Table) -> None:
    """Refuse a stray quote that takes the lines after it into its cell, which Arrow allows."""
    cells = (chunk.dictionary for column in table.columns for chunk in column.chunks)
    if not any(pc.match_substring_regex(text, r"[\r\n]").true_count for text in cells):
        return
    csv.field_size_limit(max(csv.field_size_limit(), BLOCK_BYTES))
    with _opened(path, encoding) as file:
        rows, line = csv.reader(file, delimiter=separator, strict=True), 1
        while True:
            try:
                next(rows)
            except StopIteration:
                return
            except csv.Error as error:
                if rows.line_num > line or "end of data" in str(error):
                    raise InputError(
                        f"a quote opens in line {line:,} and is not closed at the end of a cell; "
                        "remove it, or put the cell in quotes and double those inside"
                    ) from error
            line = rows.line_num + 1


def _filled(column: pa.ChunkedArray) -> pa.Array:
    chunks = [
        pc.not_equal(pc.utf8_trim_whitespace(chunk.dictionary), "").take(chunk.indices)
        for chunk in column.chunks
    ]
    return pa.chunked_array(chunks, pa.bool_()).combine_chunks()


def _without_blank_rows(table: pa.Table) -> pa.Table:
    if any(
        not any(tidy_text(chunk.dictionary).null_count for chunk in column.chunks)
        for column in table.columns
    ):
        return table
    filled = _filled(table.column(0))
    for column in table.columns[1:]:
        if not filled.false_count:
            break
        filled = pc.or_(filled, _filled(column))
    return table.filter(filled) if filled.false_count else table


def _without_first_row(column: pa.ChunkedArray) -> pa.ChunkedArray:
    first, *rest = [chunk for chunk in column.chunks if len(chunk)]
    return pa.chunked_array([first[1:].dictionary_decode().dictionary_encode(), *rest])
