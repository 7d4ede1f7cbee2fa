"""The options that the commands share, and reading files by them."""

import contextlib
import csv
import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import gpuctx as gx
from gpuctx.errors import InputError
from gpuctx.results.text import printable
from gpuctx.results.writers import suffix_among
from gpuctx.runtime.cluster import connected
from gpuctx.sources.formats.catalog import FORMATS, is_large
from gpuctx.sources.formats.inputs import QUOTINGS
from gpuctx.sources.paths import expanded

_until_exit = contextlib.ExitStack()


def option(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


def _columns(help: str) -> Any:
    return option(help=f"{help} Separate names by commas, or repeat the option.", metavar="A,B")


Files = Annotated[
    list[Path], typer.Argument(help="Files with the same columns, or - for standard input.")
]
Outcome = Annotated[str | None, option(help="One value of the decision.", metavar="VALUE")]
Attributes = Annotated[list[str] | None, _columns("The attributes to examine.")]
Json = Annotated[bool, option("--json", help="Print strict JSON.")]


def names_in(given: list[str] | None) -> list[str] | None:
    """Split lists of names at commas. A name that holds one goes in double quotes."""
    rows = csv.reader("\n".join(given or ()).splitlines(keepends=True), skipinitialspace=True)
    names = dict.fromkeys(name.strip() for row in rows for name in row if name)
    return None if given is None else list(names)


@dataclasses.dataclass(frozen=True)
class InputOptions:
    """The options that every command reads files with."""

    decision: Annotated[list[str] | None, _columns("The column, or columns, to explain.")] = None
    weights: Annotated[str | None, option(help="A column of row counts.", metavar="NAME")] = None
    ignore: Annotated[list[str] | None, _columns("Columns to leave out.")] = None
    nominal: Annotated[list[str] | None, _columns("Numbers to treat as labels.")] = None
    missing: Annotated[
        list[str] | None,
        option(help="A cell that means missing. Repeat for more.", metavar="CELL"),
    ] = None
    format: Annotated[
        str | None, option(help=f"By default the suffix tells: {', '.join(FORMATS)}.")
    ] = None
    sheet: Annotated[str | None, option(help="A workbook's sheet.", metavar="NAME")] = None
    header: Annotated[
        bool | None, option("--header/--no-header", help="Without one, columns are a0, a1, ...")
    ] = None
    skip: Annotated[
        list[str] | None,
        option(help="Lines to leave out, from 1; -1 is the last.", metavar="N,M"),
    ] = None
    separator: Annotated[str | None, option(help="Found by default; 'tab', or ' ' for blanks.")] = (
        None
    )
    quoting: Annotated[str | None, option(help=f"Of a CSV file: {', '.join(QUOTINGS)}.")] = None
    keep_totals: Annotated[bool, option("--keep-totals", help="Keep rows that are sums.")] = False
    decimal: Annotated[str | None, option(help="The decimal mark, '.' or ','.")] = None
    encoding: Annotated[str, typer.Option(help="The text encoding.")] = "utf-8"
    backend: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto"
    stream: Annotated[
        bool | None,
        option("--stream/--no-stream", help="By default, only large files are streamed."),
    ] = None
    scheduler: Annotated[
        str | None,
        option(help="A Dask scheduler, whose workers read the files.", metavar="ADDRESS"),
    ] = None

    def read(self, files: list[Path], attributes: list[str] | None = None) -> gx.Context:
        try:
            skip = list(map(int, names_in(self.skip) or ()))
        except ValueError:
            raise InputError(
                f"--skip takes line numbers, not {','.join(self.skip or ())!r}"
            ) from None
        opening: Callable[..., gx.Context] = gx.read
        if self.scheduler is not None:
            opening = functools.partial(
                gx.scan, client=_until_exit.enter_context(connected(self.scheduler))
            )
        elif self.stream or (self.stream is None and is_large(files, self.format)):
            opening = gx.scan
        return opening(
            files,
            names_in(self.decision),
            attributes=attributes,
            skip=skip or None,
            quoting=self.quoting,
            keep_totals=self.keep_totals,
            format=self.format,
            header=self.header,
            sheet=self.sheet,
            missing=self.missing,
            separator="\t" if self.separator in ("tab", r"\t") else self.separator,
            encoding=self.encoding,
            decimal=self.decimal,
            weights=self.weights,
            ignore=names_in(self.ignore) or (),
            nominal=names_in(self.nominal) or (),
            backend=self.backend,
        )


def with_reading(function: Callable[..., None]) -> Callable[..., None]:
    """Return a command with the fields of `InputOptions` as options in place of `reading`."""
    shared = inspect.signature(InputOptions).parameters
    own = {**inspect.signature(function).parameters}
    files, _ = own.pop("files"), own.pop("reading")

    @functools.wraps(function)
    def command(**options: Any) -> None:
        with _until_exit:
            function(
                reading=InputOptions(**{name: options.pop(name) for name in shared}), **options
            )

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (files, *shared.values(), *own.values())]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def warn(message: str) -> None:
    print(f"gpuctx: {printable(message)}", file=sys.stderr)


def check_output(output: Path | None, suffixes: Sequence[str] | None, files: list[Path]) -> None:
    if output is not None:
        if suffixes:
            suffix_among(output, suffixes)
        if not output.absolute().parent.is_dir():  # said now, and not after a long analysis
            raise InputError(f"cannot write {output}: there is no folder {output.parent}")
        inputs = (path for file in files for path in expanded(file, "csv")[0])
        if output.exists() and any(path.exists() and path.samefile(output) for path in inputs):
            raise InputError(f"{output} is an input; name another file to write")
