"""What every format is opened with: a file, and the options for reading it."""

import contextlib
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError, listing
from gpuctx.limits import LONGEST_ROW, MOST_COLUMNS
from gpuctx.values.cells import Conventions, holds_text

STANDARD_INPUT = "-"
COMPRESSIONS = {
    ".gz": "gzip",
    ".bz2": "bz2",
    ".zst": "zstd",
    ".lz4": "lz4",
    ".xz": "xz",
    ".zip": "zip",
}
EXPANSION = 8  # of compressed text, about
SUFFIXES = {
    **{
        name: name for name in ("csv", "sheet", "parquet", "arrow", "npy", "arff", "cxt", "baskets")
    },
    **dict.fromkeys(["xlsx", "xlsm", "xlsb", "xls", "ods"], "sheet"),
    **dict.fromkeys(["feather", "ipc", "arrows"], "arrow"),
    **{"pq": "parquet", "tsv": "csv", "jsonl": "jsonl", "ndjson": "jsonl"},
}
NOT_DATA = re.compile(
    r"(?i)[.]|_(?!.*=)|~[$]|(readme|licen[cs]e)([.](md|txt|rst))?$"
)  # by its name
ARCHIVE_ERRORS = lzma.LZMAError, zipfile.BadZipFile, zlib.error, NotImplementedError
QUOTINGS = "standard", "backslash", "none"
FILE_OPTIONS = "format", "header", "separator", "sheet", "skip", "quoting", "keep_totals"


@dataclass(frozen=True)
class Options:
    format: str | None = None
    header: bool | None = None
    separator: str | None = None
    sheet: str | int | None = None
    skip: Any = ()
    quoting: str | None = None
    keep_totals: bool = False
    conventions: Conventions = field(default_factory=Conventions)
    decisions: Sequence[str] = ()  # headings that the table must have
    client: Any = None  # of a Dask cluster, whose workers are to read the rows

    def __post_init__(self) -> None:
        lines = np.atleast_1d(() if self.skip is None else self.skip)
        if len(lines) and (lines.dtype.kind != "i" or lines.ndim > 1 or not lines.all()):
            raise InputError(f"skip takes line numbers, from 1 or back from -1, not {self.skip!r}")
        object.__setattr__(self, "skip", tuple(lines.tolist()))
        if self.quoting not in (None, *QUOTINGS):
            raise InputError(f"unknown quoting {self.quoting!r}; choose from: {listing(QUOTINGS)}")
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(f"the separator must be one ASCII character, not {mark!r}")

    @property
    def decimal(self) -> str | None:
        return self.conventions.decimal

    def skipped(self, count: int) -> set[int]:
        """Return the positions, from 0, of the lines to skip among so many."""
        return {line - 1 if line > 0 else count + line for line in self.skip}


@dataclass(frozen=True)
class Input:
    """A file, or all that a stream held."""

    path: Path
    encoding: str = "utf-8"
    content: bytes | None = field(default=None, repr=False)
    compression: str | None = None
    member: str | None = None  # the table's name in a .zip file
    stamp: tuple[int, int] | None = None  # its size and time when it was opened
    keys: Mapping[str, str] = field(default_factory=dict)  # columns that its folders name
    folder: Path = field(default_factory=Path.cwd)  # that the path starts from

    @classmethod
    def of(cls, path: Path, encoding: str = "utf-8") -> "Input":
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f"unknown encoding {encoding!r}; try cp1252 or utf-16") from None
        if str(path) == STANDARD_INPUT:
            return cls(Path("standard input"), encoding, sys.stdin.buffer.read())
        found = cls(path, encoding, compression=COMPRESSIONS.get(path.suffix.lower()))
        with found.blamed(), path.open("rb") as file:  # for the system's own word on a failure
            found = (
                replace(found, stamp=found._now())
                if file.seekable()
                else replace(found, content=file.read())
            )
            return (
                replace(found, member=found._only_member()) if found.compression == "zip" else found
            )

    @property
    def suffix(self) -> str:
        return suffix_of(Path(self.member) if self.member else self.path)

    @property
    def likely_bytes(self) -> int:
        size = self.stamp[0] if self.content is None and self.stamp else len(self.content or b"")
        return size * EXPANSION if self.compression else size

    def stream(self) -> pa.NativeFile:
        if self.compression == "xz":
            return pa.input_stream(lzma.LZMAFile(self._as_stored()))
        if self.compression == "zip":
            return pa.input_stream(zipfile.ZipFile(self._as_stored()).open(self.member or ""))
        return pa.input_stream(self._as_stored(), self.compression)

    def seekable(self) -> pa.NativeFile:
        return pa.BufferReader(self.stream().read()) if self.compression else self.stream()

    def utf8(self) -> pa.NativeFile:
        return pa.transcoding_input_stream(self.stream(), self.encoding, "utf-8")

    def lines(self) -> pa.Array:
        with io.TextIOWrapper(self.utf8(), "utf-8-sig") as file:
            text = file.read()
        if "\0" in text:
            raise UnicodeError
        lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
        if (long := pc.index(pc.greater(pc.binary_length(lines), LONGEST_ROW), True).as_py()) >= 0:
            raise at_line(long, f"it is longer than the limit of {LONGEST_ROW >> 20} MiB")
        return lines

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn any failure to read into an error that names the file."""
        try:
            yield
        except InputError as error:
            raise type(error)(f"{self.path}: {error}") from error
        except UnicodeError as error:
            raise InputError(
                f"{self.path}: it is not {self.encoding} text; name its encoding with --encoding "
                "(encoding=), such as cp1252 or utf-16, or remove any NUL characters"
            ) from error
        except (OSError, EOFError, pa.ArrowException, *ARCHIVE_ERRORS) as error:
            if isinstance(error, MemoryError):
                raise
            cause = getattr(error, "strerror", None) or " ".join(str(error).split())
            raise InputError(f"cannot read {self.path}: {cause}") from error

    @contextlib.contextmanager
    def unchanged(self) -> Iterator[None]:
        """A file must not change from one pass to the next. If it does, that explains any error."""
        self._check_unchanged()
        try:
            yield
        except Exception:
            self._check_unchanged()
            raise
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        if self.content is None and self.stamp not in (None, self.stamp and self._now()):
            raise InputError(
                "it has changed since it was scanned; scan it again once it is complete"
            )

    def _now(self) -> tuple[int, int]:
        status = (self.folder / self.path).stat()
        return status.st_size, status.st_mtime_ns

    def _as_stored(self) -> pa.NativeFile:
        return (
            pa.OSFile(str(self.folder / self.path))
            if self.content is None
            else pa.BufferReader(self.content)
        )

    def _only_member(self) -> str:
        with zipfile.ZipFile(self._as_stored()) as archive:
            files = [own for own in archive.infolist() if not own.is_dir()]
        names = [
            own.filename for own in files if not any(map(NOT_DATA.match, Path(own.filename).parts))
        ]
        if len(names) != 1 or any(own.flag_bits & 1 for own in files):
            held = listing(names) or "(none)"
            raise InputError(f"it must hold one table, with no password, but has: {held}")
        return names[0]


def suffix_of(path: Path) -> str:
    """Return the suffix that tells a file's format, which any compression's comes after."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def at_line(index: int, cause: str) -> InputError:
    """Return the error for a line, given its position from 0."""
    return InputError(f"line {index + 1:,}: {cause}")


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"it has {count:,} columns, and the limit is {MOST_COLUMNS:,}")


def with_valid_text(table: pa.Table) -> pa.Table:
    """Raise `UnicodeError` unless a table's text is UTF-8."""
    try:
        for chunk in (
            c for column in table.columns if holds_text(column.type) for c in column.chunks
        ):
            getattr(chunk, "dictionary", chunk).validate(full=True)
    except pa.ArrowInvalid as error:
        raise UnicodeError from error
    return table
