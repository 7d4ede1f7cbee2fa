"""Excel and OpenDocument sheets, as columns of text."""

import datetime
import io
from typing import Any

import pyarrow as pa

from gpuctx.errors import InputError, listing
from gpuctx.names import find_names
from gpuctx.results.text import label
from gpuctx.sources.formats.header import SAMPLE_ROWS, find_layout, totals_notes, without_blank_rows
from gpuctx.sources.formats.inputs import Input, Loaded, Options
from gpuctx.values.cells import storage_only


def read_sheet(file: Input, options: Options) -> Loaded:
    """Cells are written out and typed like any others, since a column may mix numbers and text."""
    try:
        name, others, cells = _sheet(file, options.sheet)
    except (InputError, OSError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in the Rust library is no Exception
        raise InputError(f"it cannot be read as a workbook: {error}") from error
    rows = [[_text(cell, options.decimal) for cell in row] for row in cells]
    layout = find_layout(rows[:SAMPLE_ROWS], options.header)
    columns = list(zip(*rows[layout.start :], strict=True)) or [()] * len(layout.headings)
    arrays = [pa.array(column, pa.string()).dictionary_encode() for column in columns]
    fields = (pa.field(heading, arrays[0].type) for heading in layout.headings)
    table = without_blank_rows(
        pa.Table.from_arrays(arrays, schema=pa.schema(map(storage_only, fields))), layout
    )
    notes = [f"Read the sheet {name!r}; --sheet names another: {listing(others)}."] * bool(others)
    return Loaded(table, notes=(*notes, *layout.notes, *totals_notes(table)))


def _sheet(file: Input, wanted: str | int | None) -> tuple[str, list[str], list[list[Any]]]:
    """Return a sheet's name, the later ones if none was asked for, and its cells."""
    import python_calamine as calamine

    with file.stream() as stream:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
    names = book.sheet_names
    if isinstance(wanted, int) and 0 <= wanted < len(names):
        names = [names[wanted]]
    elif wanted is not None:
        names = [names[find_names(wanted, names, "sheet")[0]]]
    else:
        shown = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
        names = [
            sheet.name for sheet in book.sheets_metadata if (sheet.visible, sheet.typ) == shown
        ]
    for at, name in enumerate(names):
        if cells := book.get_sheet_by_name(name, load_merged_cells=False).to_python():
            return name, names[at + 1 :], cells
    raise InputError("the table has no rows")


def _text(cell: Any, decimal: str | None) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float) and not cell.is_integer():
        return repr(cell).replace(".", decimal or ".")
    return label(cell)
