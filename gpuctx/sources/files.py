"""Files as one source: their format, their columns, and whether their rows are kept."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError, UnknownColumnError, listing
from gpuctx.names import as_names, find_names, unique_names
from gpuctx.sources.batches import (
    CHECKED_NAMES,
    ROW_NAME_HEADINGS,
    Batch,
    are_row_names,
    batch_of,
    checked_names,
)
from gpuctx.sources.formats.arff import open_arff
from gpuctx.sources.formats.arrow import open_ipc
from gpuctx.sources.formats.baskets import open_baskets
from gpuctx.sources.formats.csv import open_csv
from gpuctx.sources.formats.cxt import open_cxt
from gpuctx.sources.formats.footer import KEEP_TOTALS
from gpuctx.sources.formats.inputs import SUFFIXES, Input, Options
from gpuctx.sources.formats.jsonl import open_jsonl
from gpuctx.sources.formats.matrices import MatrixPart, matrix_source
from gpuctx.sources.formats.npy import open_npy
from gpuctx.sources.formats.parquet import open_parquet
from gpuctx.sources.formats.sheets import open_sheet
from gpuctx.sources.formats.tables import TablePart, check_same_columns, common_schema, end_to_end
from gpuctx.sources.margins import margins_of
from gpuctx.sources.paths import expanded
from gpuctx.sources.source import FIRST_ROWS_BYTES, Source
from gpuctx.values.cells import entries, holds_text

OPENERS: dict[str, Callable[[Input, Options], Any]] = {
    "csv": open_csv,
    "sheet": open_sheet,
    "parquet": open_parquet,
    "arrow": open_ipc,
    "jsonl": open_jsonl,
    "npy": open_npy,
    "arff": open_arff,
    "cxt": open_cxt,
}
FORMATS = *OPENERS, "baskets"
NOT_READ = {
    **dict.fromkeys([".sav", ".zsav", ".por"], "an SPSS file"),
    **dict.fromkeys([".sas7bdat", ".xpt"], "a SAS file"),
    **dict.fromkeys([".rds", ".rda", ".rdata"], "an R file"),
    **dict.fromkeys([".pkl", ".pickle"], "a pickle"),
    **{".dta": "a Stata file", ".npz": "an archive of arrays", ".json": "a JSON file"},
}
LARGE_FROM_BYTES = 2**28


@dataclass(frozen=True)
class Wanted:
    """The columns that are asked for, as the user named them."""

    names: Sequence[str] | None  # in place of the headings
    decisions: Any
    weights: Any
    attributes: Any
    ignore: Any

    def among(self, names: Sequence[str]) -> list[str]:
        found = set(find_names(self.decisions, names, "decision"))
        found.update(find_names(self.weights, names, "column of weights"))
        ignored = find_names(self.ignore, names, "column to ignore")
        chosen = (
            range(len(names))
            if self.attributes is None
            else find_names(self.attributes, names, "attribute")
        )
        return [names[at] for at in sorted(found | (set(chosen) - set(ignored)))]


def format_of(files: Sequence[Input], options: Options) -> str:
    if options.format is not None:
        if options.format not in SUFFIXES:
            raise InputError(f"unknown format {options.format!r}; choose from: {listing(FORMATS)}")
        return SUFFIXES[options.format]
    for file in files:
        if file.suffix in NOT_READ:
            raise InputError(
                f"{file.path}: it is {NOT_READ[file.suffix]}, which gpuctx does not read; load it as "
                "a dataframe, as pandas can, and give that to gpuctx.Context or save it as Parquet"
            )
    found = {SUFFIXES.get(file.suffix[1:], "csv") for file in files}
    if len(found) > 1:
        raise InputError(
            f"the files mix {' and '.join(sorted(found))}; give them all in one format"
        )
    return found.pop()


def can_stream(files: Sequence[Input], options: Options) -> bool:
    """Whether the rows can be read again for each pass, a batch at a time."""
    kind = format_of(files, options)
    is_plain = kind in ("parquet", "npy") and not any(file.compression for file in files)
    return (kind == "csv" or is_plain) and all(file.content is None for file in files)


def is_large(paths: Sequence[Path], format: str | None) -> bool:
    """Whether files would take so much memory that they had better be scanned."""
    found = (path for given in paths for path in expanded(given, format)[0] if path.is_file())
    files, options = [Input.of(path) for path in found], Options(format)
    if not files or not can_stream(files, options):
        return False
    if format_of(files, options) != "parquet":
        return sum(file.likely_bytes for file in files) >= LARGE_FROM_BYTES
    parts = _opened(files, options)
    return bool(sum(8 * len(part.own) * part.length for part in parts) >= LARGE_FROM_BYTES)


def _opened(files: Sequence[Input], options: Options) -> list[Any]:
    kind, parts = format_of(files, options), []
    if options.skip and kind not in ("csv", "sheet"):
        raise InputError(f"skip applies only to CSV files and sheets, not to {kind}")
    if kind == "baskets":
        return [open_baskets(files, options)]
    for file in files:
        with file.blamed():
            parts.append(OPENERS[kind](replace(file, keys={}) if kind == "arff" else file, options))
    return parts


def file_source(
    files: Sequence[Input], options: Options, wanted: Wanted, keep: bool
) -> tuple[Source, str | None]:
    """Return a source, and any column in which the format itself gives weights.

    If the rows are to be kept, it holds only the wanted columns.
    """
    options = replace(options, client=None) if keep else options
    parts = _opened(files, options)
    if isinstance(parts[0], MatrixPart):
        source = matrix_source(parts, keep)
        with naming_files(files, options):
            names = _names_for(source.schema.names, wanted)
        return source.renamed(names), None
    common = common_schema(parts)
    for part in parts:
        part.common = common
    # What follows may look at some cells. It costs nothing more if they are to be kept anyway.
    if keep and wanted.attributes is None and not as_names(wanted.ignore):
        parts = [part.kept() for part in parts]
    stored = _filled_columns(parts)
    row_names = stored[0] if stored and _names_rows(parts, stored[0]) else None
    with naming_files(files, options, parts[0].notes):
        stored_as = dict(zip(_names_for(stored, wanted), stored, strict=True))
        used = [stored_as[name] for name in wanted.among(list(stored_as))]
    shown = dict(zip(stored, stored_as, strict=True))
    notes, own_weights = [], parts[0].weights
    if (
        weights := find_names(wanted.weights, list(stored_as), "column")
    ) and not options.keep_totals:
        notes = _leave_out_margins(parts, stored, used, stored[weights[0]], options)
    schema = batch_of(common.empty_table().select(stored), list(stored_as))
    source = Source(schema, row_names=shown.get(row_names or ""), own_notes=tuple(notes))
    if not keep:
        return replace(
            source, parts=[own for part in parts for own in part.split()], stored_names=stored_as
        ), None
    is_ignored = row_names and shown[row_names] in {
        schema.names[at] for at in find_names(wanted.ignore, schema.names, "column")
    }
    used = list(
        dict.fromkeys([*used, *filter(None, [own_weights, None if is_ignored else row_names])])
    )
    tables = [table for part in parts for table in part.tables(used, math.inf)]
    batch = batch_of(end_to_end(tables) if tables else common.empty_table())
    cells = dict(zip(batch.names, batch.separate, strict=True))
    schema = Batch(schema.names, batch.length, None, list(map(cells.get, stored)))
    notes = [*(note for part in parts for note in part.notes), *notes]
    return replace(source, schema=schema, own_notes=tuple(notes)), own_weights and shown[
        own_weights
    ]


def _names_for(stored: list[str], wanted: Wanted) -> list[str]:
    return (
        stored if wanted.names is None else unique_names(checked_names(wanted.names, len(stored)))
    )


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
                f"{part.file.path}: line {part.unheaded_from:,}: each row has one cell more than the "
                "header, and the first cells repeat, so they do not name the rows; name that column"
            )
        return False
    return True


def _leave_out_margins(
    parts: Sequence[TablePart], stored: list[str], used: list[str], weights: str, options: Options
) -> list[str]:
    """Return notes. A margin doubles the counts even in a column that is not used."""
    fields = map(parts[0].common.field, stored)
    plain = [own.name for own in fields if own.name != weights and not pa.types.is_nested(own.type)]
    how = weights, options.decimal or ".", options.client
    try:
        margins = margins_of(parts, plain, *how)
    except InputError:  # one of those may not be readable
        margins = margins_of(parts, [name for name in plain if name in used], *how)
    for part in parts if margins else ():
        part.margins, part.length = margins, None
        part.notes = tuple(note for note in part.notes if not note.startswith("The last row has"))
    return [
        f"Left out the rows in which {name!r} is {cells[0].strip()!r}, whose weights are the sums of the others'; {KEEP_TOTALS}."
        for name, cells in margins.items()
    ]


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
                "; if these are values, pass --no-header (header=False), if they are several names, "
                "--separator, and if the header is a later row, --skip"
            )
            message = ". ".join([message, *(note.rstrip(".") for note in notes)])
        raise type(error)(message) from error
