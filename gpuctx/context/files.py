"""Making a context from files."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.context.calls import call, written
from gpuctx.context.context import Context, made_by, rows_of
from gpuctx.encoding.columns import ArrowColumn
from gpuctx.errors import InputError, UnknownColumnError
from gpuctx.names import find_names
from gpuctx.runtime.backend import gpu, requested_backend
from gpuctx.sources.batches import Source, source_of
from gpuctx.sources.formats import format_of, read_files
from gpuctx.sources.formats.inputs import Input, Options, name_files
from gpuctx.sources.paths import inputs_at
from gpuctx.values.cells import entries, holds_text, tidy_text
from gpuctx.values.spellings import MOST_LABELS, warn_of_case

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def read(
    path: Paths,
    decision: Any = None,
    *,
    format: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    decimal: str | None = None,
    names: Sequence[str] | None = None,
    **options: Any,
) -> Context:
    """Read a file, or several with the same columns, as one context.

    Args:
        path: A file, a folder, a glob or a list of those. `"-"` is standard input.
        format: `"csv"`, `"sheet"`, `"parquet"`, `"arrow"`, `"npy"`, `"arff"`, `"cxt"` or
            `"baskets"`. By default the suffix tells, and an unknown one means CSV.
        header: Whether the first row names the columns. If not, they are `a0`, `a1`, … By
            default it must, and one that looks like data is refused.
        separator: By default a comma, semicolon, tab or bar is found.
        encoding: Of a text file.
        sheet: A sheet's name, or its position from 0. By default, the first that is not empty.

    The other arguments are those of `Context`.
    """
    files = inputs_of(path, options)
    how = Options(format, header, separator, encoding, decimal, sheet)
    called = call(
        "gx.read", written(path) or "path", decision=decision, **vars(how), names=names, **options
    )
    return made_by(read_inputs(files, how, decision, names, options), called)


def read_inputs(
    files: Sequence[Input],
    how: Options,
    decision: Any,
    names: Sequence[str] | None,
    options: dict[str, Any],
) -> Context:
    loaded, has_row_names = read_files(files, how)
    with naming_files(files, how, loaded.notes):
        source = source_of(loaded.data, loaded.names if names is None else names)
        objects = None if loaded.objects is None else pa.chunked_array([loaded.objects])
        source = replace(source, has_row_names=has_row_names, objects=objects)
        if loaded.weights is not None:
            if options.get("weights") is not None:
                raise InputError("its rows have weights of their own, so give no others")
            options["weights"] = source.names[-1]
        context = context_of(source, decision, decimal=how.decimal, **options)
    context.notes = *loaded.notes, *context.notes
    rows = rows_of(context)
    for column in rows.attributes + rows.decisions:
        if (
            isinstance(column, ArrowColumn)
            and holds_text(column.values.type)
            and len(text := entries(column.values)) <= MOST_LABELS
        ):
            warn_of_case(column.names[0], pc.unique(tidy_text(text)))
            rows.case_checked.update(column.names)
    return context


def inputs_of(given: Paths, options: dict[str, Any]) -> list[Input]:
    if requested_backend(options.get("backend", "auto")) == "cuda":
        gpu()  # so that a missing one is not found only after a long read
    patterns = [given] if isinstance(given, str | os.PathLike) else list(given)
    if not patterns:
        raise InputError("there is no file to read; name at least one")
    return inputs_at(list(map(Path, patterns)))


def context_of(source: Source, decision: Any, **options: Any) -> Context:
    if _are_names(decision):  # however many rows there are, this is no list of labels
        find_names(decision, source.names, "decision")
    return Context(source, decision, **options)


@contextlib.contextmanager
def naming_files(files: Sequence[Input], how: Options, notes: Sequence[str] = ()) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = f"{name_files([file.path for file in files])}: {error}"
        has_header = how.header is not False and format_of(files, how) in ("csv", "sheet")
        if isinstance(error, UnknownColumnError) and has_header:
            message += (
                "; if these are values, pass --no-header (header=False), "
                "and if the header takes two rows, keep one"
            )
            message = ". ".join([message, *(note.rstrip(".") for note in notes)])
        raise type(error)(message) from error


def _are_names(given: object) -> bool:
    if isinstance(given, list | tuple):
        return all(isinstance(name, str) for name in given) and len(set(given)) == len(given)
    return isinstance(given, str)
