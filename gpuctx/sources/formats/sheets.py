"""Excel and OpenDocument sheets. Their cells are written out, and read as a CSV file's are."""

import contextlib
import csv
import datetime
import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpuctx.errors import InputError, listing
from gpuctx.names import loosely, names_among, unique_names
from gpuctx.results.text import label
from gpuctx.sources.formats.csv import open_csv
from gpuctx.sources.formats.header import SAMPLE_ROWS, header_row
from gpuctx.sources.formats.inputs import Input, Options
from gpuctx.sources.formats.tables import TablePart

ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def open_sheet(file: Input, options: Options) -> TablePart:
    """Open the sheet asked for. By default that is the first, or the only one with the decision."""
    import python_calamine as calamine

    with _workbook_errors(), file.stream() as stream:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content := stream.read()))
    names, wanted = book.sheet_names, options.sheet
    if isinstance(wanted, int) and 0 <= wanted < len(names):
        names = [names[wanted]]
    elif wanted is not None:
        names = list(names_among(wanted, names, "sheet"))
    else:
        shown = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
        names = [own.name for own in book.sheets_metadata if (own.visible, own.typ) == shown]
    sheets = ((name, rows) for name in names if (rows := _rows_of(book, content, name, options)))
    name, rows = next(sheets, ("", []))
    others = names[names.index(name) + 1 :] if rows else []
    if others and not _has_decisions(rows, options):
        found = {name: rows for name, rows in sheets if _has_decisions(rows, options)}
        if len(found) != 1:
            cause = "several others have it" if found else "no other has it"
            raise InputError(
                f"its first sheet has no column {listing(map(repr, options.decisions))}, "
                f"and {cause}; name one with --sheet (sheet=): {listing(found or names)}"
            )
        ((name, rows),) = found.items()
        others = [other for other in names if other != name]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    written = replace(file, content=text.getvalue().encode(), compression=None, encoding="utf-8")
    as_csv = replace(options, separator=",", quoting="standard", skip=())
    part = open_csv(written, as_csv, is_sheet=True)
    if others:
        note = f"Read the sheet {name!r}; --sheet names another: {listing(others)}."
        part.notes = note, *part.notes
    return part


@contextlib.contextmanager
def _workbook_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in the Rust library is no Exception
        raise InputError(f"it cannot be read as a workbook: {error}") from error


def _rows_of(book: Any, content: bytes, name: str, options: Options) -> list[list[str]]:
    """Return a sheet's rows as text, from its first, and with the skipped ones empty."""
    import python_calamine as calamine

    with _workbook_errors():
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            merged = sheet.merged_cell_ranges
        except calamine.MergedCellsNotSupported:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            merged = list(_merged_in_ods(content, name))
        cells = sheet.to_python()
    if not cells:
        return []
    top, left = sheet.start
    cells = [[""] * len(cells[0])] * top + cells
    rows = [[_text(cell, options.decimal) for cell in row] for row in cells]
    ranges = [(first, last, start - left, stop - left) for (first, start), (last, stop) in merged]
    _fill(rows, ranges, options)
    skipped = options.skipped(len(rows))
    return [[] if at in skipped else row for at, row in enumerate(rows)]


def _merged_in_ods(content: bytes, name: str) -> Iterator[tuple[tuple[int, int], ...]]:
    """Yield the first and last cell of each merged range, which calamine does not find here."""
    from xml.etree import ElementTree

    def number(element: ElementTree.Element, of: str) -> int:
        return int(element.get(f"{ODS}number-{of}", 1))

    if b"-spanned" not in (text := zipfile.ZipFile(io.BytesIO(content)).read("content.xml")):
        return
    sheets = ElementTree.fromstring(text).iter(f"{ODS}table")
    top = 0
    for row in next(own for own in sheets if own.get(f"{ODS}name") == name).iter(f"{ODS}table-row"):
        left = 0
        for cell in row:
            height, width = number(cell, "rows-spanned"), number(cell, "columns-spanned")
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += number(cell, "columns-repeated")
        top += number(row, "rows-repeated")


def _fill(rows: list[list[str]], ranges: list[tuple[int, int, int, int]], options: Options) -> None:
    """Give each cell of a merged range its value, but for titles and notes that span columns."""
    header = header_row(rows[:SAMPLE_ROWS], options.header) if ranges else 0
    is_blank = [not any(row) for row in rows]  # such a row only makes those above it taller
    for first, last, left, right in sorted(ranges, key=lambda own: own[2] != own[3]):
        if first < len(rows) and 0 <= left < len(rows[first]) and last >= header:
            is_alone = left != right and sum(map(bool, rows[first])) == 1
            for at in () if is_alone else range(first, min(last + 1, len(rows))):
                width = 0 if is_blank[at] else len(rows[at][left : right + 1])
                rows[at][left : left + width] = [rows[first][left]] * width


def _has_decisions(rows: list[list[str]], options: Options) -> bool:
    if not options.decisions:
        return True
    if not any(map(any, rows := rows[:SAMPLE_ROWS])):
        return False
    headings = unique_names(map(str.strip, rows[header_row(rows, options.header)]))
    return set(map(loosely, options.decisions)) <= set(map(loosely, headings))


def _text(cell: Any, decimal: str | None) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float) and not cell.is_integer():
        return repr(cell).replace(".", decimal or ".")
    return label(cell)
