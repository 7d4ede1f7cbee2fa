"""Making a context from files."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gpuctx.backend import gpu, requested_backend
from gpuctx.context.context import Context
from gpuctx.errors import InputError, UnknownColumnError
from gpuctx.names import as_names, find_names
from gpuctx.readers import TextFormat, is_parquet, name_files, read_table


def read(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    decision: Any = None,
    *,
    header: bool = True,
    separator: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    weights: Any = None,
    names: Sequence[str] | None = None,
    ignore: str | Sequence[str] = (),
    nominal: str | Sequence[str] = (),
    backend: str = "auto",
) -> Context:
    """Read a CSV or Parquet file, or several with the same columns, as one context.

    Args:
        header: Whether a CSV file's first line names its columns. If not, they are `a0`, `a1`, …
        separator: A CSV file's separator. By default a comma, semicolon, tab or bar is found.
        encoding: A CSV file's encoding.
        decimal: `"."` or `","`, for numbers that could be read either way, such as `1,234`.

    The other arguments are those of `Context`.
    """
    if requested_backend(backend) == "cuda":
        gpu()  # so that a missing one is not found only after a long read
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else [Path(one) for one in path]
    if not paths:
        raise InputError("there is no file to read; name at least one")
    text_format = TextFormat(header, separator, encoding, decimal)
    with _naming_files(paths, header, UnknownColumnError):
        verbatim = as_names(nominal) + as_names(ignore)
        table, has_row_names = read_table(paths, text_format, names, verbatim)

    with _naming_files(paths, header, InputError):
        named = [given for given in (decision, weights) if _are_names(given)]
        if _are_names(decision):  # however many rows there are, this is no list of labels
            find_names(decision, table.column_names, "decision")
        in_use = {name.casefold() for given in [*named, nominal] for name in as_names(given)}
        ignored, notes = as_names(ignore), []
        if has_row_names and table.column_names[0].casefold() not in in_use:
            ignored.append(table.column_names[0])
            notes.append("The first column holds the rows' names, so it is not an attribute.")
        context = Context(
            table, decision, weights=weights, ignore=ignored, nominal=nominal, backend=backend
        )
    context.notes = tuple(notes)
    return context


@contextlib.contextmanager
def _naming_files(paths: Sequence[Path], header: bool, kind: type[InputError]) -> Iterator[None]:
    try:
        yield
    except kind as error:
        message = f"{name_files(paths)}: {error}"
        if isinstance(error, UnknownColumnError) and header and not is_parquet(paths[0]):
            message += (
                "; if these are values, pass --no-header (header=False), "
                "and if they are a title, remove it"
            )
        raise type(error)(message) from error


def _are_names(given: object) -> bool:
    if isinstance(given, list | tuple):
        return all(isinstance(name, str) for name in given) and len(set(given)) == len(given)
    return isinstance(given, str)
