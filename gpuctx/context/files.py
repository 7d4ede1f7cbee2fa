"""Making a context from files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from gpuctx.context.calls import call, written
from gpuctx.context.context import Context, changed, on_cluster, rows_of
from gpuctx.names import as_names
from gpuctx.runtime.backend import gpu, requested_backend
from gpuctx.runtime.cluster import check_client
from gpuctx.sources.files import Wanted, file_source, naming_files
from gpuctx.sources.formats.catalog import can_stream
from gpuctx.sources.formats.inputs import FILE_OPTIONS, Options
from gpuctx.sources.paths import inputs_at
from gpuctx.values.cells import Conventions

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def read(path: Paths, decision: Any = None, **options: Any) -> Context:
    """Read a file, or several with the same columns, as one context.

    Args:
        path: A file, a folder, a glob or a list of those. `"-"` is standard input.
        attributes: The only ones to read, with the decision and the weights.
        format: `"csv"`, `"sheet"`, `"parquet"`, `"arrow"`, `"jsonl"`, `"npy"`, `"arff"`, `"cxt"`
            or `"baskets"`. By default the suffix tells, and an unknown one means CSV.
        header: Whether the first row names the columns. If not, they are `a0`, `a1`, … By
            default it must, and one that looks like data is refused.
        skip: Lines to leave out, from 1. A negative one counts from the end.
        separator: By default a comma, semicolon, tab or bar is found. `" "` is any run of blanks.
        quoting: `"standard"`, `"backslash"` or `"none"`, for a file that could mean either.
        encoding: Of a text file; by default `"utf-8"`.
        sheet: A sheet's name, or its position from 0. By default, the first that is not empty.
        keep_totals: Whether to keep rows that are the sums of others.

    The other arguments are those of `Context`.

    Examples:
        >>> gx.read("examples/titanic.csv", "survived", weights="people", attributes="sex").shape
        (32, 1)
    """
    return _context_of(path, decision, options, keep=True)


def scan(paths: Paths, decision: Any = None, *, client: Any = None, **options: Any) -> Context:
    """Like `read`, but the rows of CSV, Parquet and .npy files are read again for each pass.

    So they are never all in memory, and a pass decodes only the columns that it needs. Other
    formats, and streams, are read whole. With a Dask `client`, its workers read the files, which
    they must see at the same paths.

    Examples:
        >>> len(gx.partition(gx.scan("examples/titanic.csv", "survived"), ["sex", "age"]))
        4
    """
    if client is not None:
        check_client(client)
    return on_cluster(_context_of(paths, decision, options, False, client), client)


def _context_of(
    paths: Paths, decision: Any, options: dict[str, Any], keep: bool, client: Any = None
) -> Context:
    options |= {name: list(own) for name, own in options.items() if isinstance(own, Iterator)}
    function = "gx.read" if keep else "gx.scan"
    called = call(function, written(paths) or "path", decision=decision, **options)
    if requested_backend(options.get("backend", "auto")) == "cuda":
        gpu()  # so that a missing one is not found only after a long read
    names, attributes = options.pop("names", None), options.pop("attributes", None)
    decisions, weights = decision if _are_names(decision) else None, options.get("weights")
    weights = weights if isinstance(weights, str | int) else None
    # Any other list may be labels or names, which only the number of rows can tell.
    asked = None if decisions is None and isinstance(decision, list | tuple) else attributes
    wanted = Wanted(names, decisions, weights, asked, options.get("ignore"))
    is_by_heading = names is None and options.get("header") is not False
    how = Options(
        **{name: options.pop(name) for name in FILE_OPTIONS if name in options},
        conventions=Conventions.of(options.get("decimal"), options.get("missing")),
        decisions=as_names(decisions) if is_by_heading else [],
    )
    patterns = list(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))
    files, notes = inputs_at(patterns, how.format, options.pop("encoding", "utf-8"))
    keep = keep or not can_stream(files, how)
    source = file_source(files, how if keep else replace(how, client=client), wanted, keep)
    with naming_files(files, how):
        source = replace(source, own_notes=(*notes, *source.own_notes))
        context = changed(Context(source, decision, **options).select(attributes), call=called)
        if keep:
            rows_of(context)  # which types every column
    return context


def _are_names(given: object) -> bool:
    """Beside files, a list of distinct words is never one of labels, whatever its length."""
    if isinstance(given, list | tuple):
        return all(isinstance(name, str) for name in given) and len(set(given)) == len(given)
    return isinstance(given, str | int | np.integer)
