"""Files as one source: which columns they have, which are wanted, and whether rows are kept."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.types import is_dictionary, is_primitive

from gpuctx.errors import InputError, UnknownColumnError, listing
from gpuctx.names import as_names, names_among, unique_names
from gpuctx.sources.batches import (
    CHECKED_NAMES,
    ROW_NAME_HEADINGS,
    Batch,
    are_row_names,
    arrow_batch,
    checked_names,
)
from gpuctx.sources.formats.catalog import format_of, opened
from gpuctx.sources.formats.footer import KEEP_TOTALS, last_row_note
from gpuctx.sources.formats.inputs import Input, Options
from gpuctx.sources.formats.matrices import MatrixPart, matrix_source
from gpuctx.sources.formats.tables import TablePart, check_same_columns, common_schema, end_to_end
from gpuctx.sources.margins import margins_of
from gpuctx.sources.source import FIRST_ROWS_BYTES, Source
from gpuctx.values.cells import entries, holds_text, is_text


@dataclass(frozen=True)
class Wanted:
    """The columns that are asked for, as the user named them."""

    names: Sequence[str] | None  # in place of the headings
    decisions: Any
    weights: Any
    attributes: Any
    ignore: Any

    def named(self, stored: list[str]) -> list[str]:
        if self.names is None:
            return stored
        return unique_names(checked_names(self.names, len(stored)))

    def among(self, source: Source) -> set[str]:
        names = source.schema.names
        decisions = names_among(self.decisions, names, "decision")
        weights = names_among(self.weights, names, "column of weights")
        ignored = names_among(self.ignore, names, "column to ignore")
        needed = {*decisions, *weights, source.weights}
        aside = {*needed, *ignored}
        chosen: Sequence[str] = [name for name in names if name not in aside]
        if self.attributes is not None:
            chosen = names_among(self.attributes, chosen, "attribute")
        found = {*needed, *chosen, None if source.row_names in ignored else source.row_names}
        return {name for name in found if name is not None}


def file_source(files: Sequence[Input], options: Options, wanted: Wanted, keep: bool) -> Source:
    """Return a source in which the unwanted columns are `unread`."""
    parts = opened(files, options)
    if is_matrix := isinstance(parts[0], MatrixPart):
        source = matrix_source(parts, keep)
    else:
        common = common_schema(parts)
        parts = [replace(part, common=common) for part in parts]
        # What follows looks at some cells. That costs nothing more if all are to be kept anyway.
        if keep and wanted.attributes is None and not as_names(wanted.ignore):
            parts = [part.kept() for part in parts]
        source = _table_source(parts)
    with naming_files(files, options, parts[0].notes):
        source = source.renamed(wanted.named(source.schema.names))
        used = wanted.among(source)
    source = replace(source, unread=set(source.schema.names) - used)
    if is_matrix:
        return source
    if wanted.weights is not None and not options.keep_totals:
        (weights,) = names_among(wanted.weights, source.schema.names, "column of weights")
        source = _without_margins(source, parts, weights, options)
    if not keep:
        return replace(source, parts=[own for part in parts for own in part.split()])
    rest = None if wanted.attributes is None else replace(source, parts=list(parts))
    return replace(_kept(source, parts), rest=rest)


def _table_source(parts: Sequence[TablePart]) -> Source:
    """Return a source that has its columns, but as yet no rows."""
    names = _filled_columns(parts)
    row_names = names[0] if names and _names_rows(parts, names[0]) else None
    schema = arrow_batch(parts[0].common.empty_table().select(names))
    return Source(schema, row_names=row_names, weights=parts[0].weights)


def _kept(source: Source, parts: Sequence[TablePart]) -> Source:
    stored = [own for name, own in source.stored_names.items() if name not in source.unread]
    tables = [table for part in parts for table in part.tables(stored, math.inf)]
    batch = arrow_batch(end_to_end(tables) if tables else parts[0].common.empty_table())
    cells = dict(zip(batch.names, batch.separate, strict=True))
    columns = [cells.get(stored) for stored in source.stored_names.values()]
    schema = Batch(source.schema.names, batch.length, None, columns)
    notes = *(note for part in parts for note in part.notes), *source.own_notes
    return replace(source, schema=schema, own_notes=notes)


def _filled_columns(parts: Sequence[TablePart]) -> list[str]:
    """Return all columns but the empty ones with no heading."""

    def is_filled(name: str) -> bool:
        if not holds_text(parts[0].common.field(name).type):
            return True
        tables = (table for part in parts for table in part.tables([name], FIRST_ROWS_BYTES))
        return any(pc.match_substring_regex(entries(own[name]), r"\S").true_count for own in tables)

    each = [part.fields for part in parts]
    unnamed = {name for fields in each for name, own in fields.items() if not own.name}
    empty = {name for name in unnamed if not is_filled(name)}
    check_same_columns(parts, [set(fields) - empty for fields in each])
    return [name for name in each[0] if name not in empty]


def _names_rows(parts: Sequence[TablePart], name: str) -> bool:
    """Whether the first column names the rows of every file."""
    for part in parts:
        if part.fields[name].name not in ROW_NAME_HEADINGS:
            return False
        head: list[pa.Table] = []
        for table in part.tables([name], FIRST_ROWS_BYTES):
            if sum(map(len, head := [*head, table])) >= CHECKED_NAMES:
                break
        if not head or are_row_names(end_to_end(head)[name]):
            continue
        if part.unheaded_from:
            raise InputError(
                f"{part.file.path}: line {part.unheaded_from:,}: each row has one cell more than "
                "the header, and the first cells repeat, so they do not name the rows; "
                "give that column a name"
            )
        return False
    return True


def _without_margins(
    source: Source, parts: Sequence[TablePart], weights: str, options: Options
) -> Source:
    """A margin doubles the counts even in a column that is not read, so those are looked at too."""
    shown = {stored: name for name, stored in source.stored_names.items()}
    fields = (parts[0].common.field(stored) for stored in shown if shown[stored] != weights)
    names = [
        own.name
        for own in fields
        if is_primitive(own.type) or is_dictionary(own.type) or is_text(own.type)
    ]
    how = source.stored_names[weights], options.decimal or ".", options.client
    margins: dict[str, list[str]] = {}
    while True:
        try:
            found = margins_of(parts, names, *how)
        except InputError:  # but damage in one must not matter
            found = margins_of(parts, [n for n in names if shown[n] not in source.unread], *how)
        if not found:
            break
        margins |= found
        outdated = [last_row_note(cell, name) for name in found for cell in found[name]]
        for part in parts:
            part.margins, part.length = margins, None
            part.notes = tuple(note for note in part.notes if note not in outdated)
    notes = (
        f"Left out the rows in which {shown[stored]!r} is {cells[0].strip()!r}, whose weights are "
        f"the sums of the others'; {KEEP_TOTALS}"
        for stored, cells in margins.items()
    )
    return replace(source, own_notes=tuple(notes))


@contextlib.contextmanager
def naming_files(
    files: Sequence[Input], options: Options, notes: Sequence[str] = ()
) -> Iterator[None]:
    """Start the message of any error with the files' names."""
    try:
        yield
    except InputError as error:
        message = f"{listing((file.path for file in files), most=3, longest=4096)}: {error}"
        has_header = options.header is not False and format_of(files, options) in ("csv", "sheet")
        if isinstance(error, UnknownColumnError) and has_header:
            message += (
                "; if these are values, pass --no-header (header=False), if they are several "
                "names, --separator, and if the header is a later row, --skip"
            )
            message = ". ".join([message, *(note.rstrip(".") for note in notes)])
        raise type(error)(message) from error
