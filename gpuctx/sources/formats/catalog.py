"""Which format some files are in, and opening them in it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpuctx.errors import InputError, listing
from gpuctx.sources.formats.arff import open_arff
from gpuctx.sources.formats.arrow import open_ipc
from gpuctx.sources.formats.baskets import open_baskets
from gpuctx.sources.formats.csv import open_csv
from gpuctx.sources.formats.cxt import open_cxt
from gpuctx.sources.formats.inputs import SUFFIXES, Input, Options
from gpuctx.sources.formats.jsonl import open_jsonl
from gpuctx.sources.formats.npy import open_npy
from gpuctx.sources.formats.parquet import open_parquet
from gpuctx.sources.formats.sheets import open_sheet
from gpuctx.sources.paths import expanded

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


def format_of(files: Sequence[Input], options: Options) -> str:
    if options.format is not None:
        if options.format not in SUFFIXES:
            raise InputError(f"unknown format {options.format!r}; choose from: {listing(FORMATS)}")
        return SUFFIXES[options.format]
    for file in files:
        if file.suffix in NOT_READ:
            raise InputError(
                f"{file.path}: it is {NOT_READ[file.suffix]}, which gpuctx does not read; load it "
                "as a dataframe, and give that to gpuctx.Context or save it as Parquet"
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
    parts = opened(files, options)
    return bool(sum(8 * len(part.own) * part.length for part in parts) >= LARGE_FROM_BYTES)


def opened(files: Sequence[Input], options: Options) -> list[Any]:
    """Return a `TablePart` for each file, or else a `MatrixPart`."""
    kind, parts = format_of(files, options), []
    if options.skip and kind not in ("csv", "sheet"):
        raise InputError(f"skip applies only to CSV files and sheets, not to {kind}")
    if kind == "baskets":
        return [open_baskets(files, options)]
    for file in files:
        with file.blamed():
            parts.append(OPENERS[kind](replace(file, keys={}) if kind == "arff" else file, options))
    return parts
