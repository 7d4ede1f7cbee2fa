"""What every reader takes and gives."""

import codecs
import contextlib
import io
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError, listing
from gpuctx.limits import LONGEST_ROW, MOST_COLUMNS
from gpuctx.values.cells import storage_only

STANDARD_INPUT = "-"
COMPRESSED = ".gz", ".bz2", ".zst", ".lz4"


@dataclass(frozen=True)
class Options:
    format: str | None = None
    header: bool | None = None
    separator: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"unknown encoding {self.encoding!r}; try cp1252 or utf-16") from None
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(f"the separator must be one ASCII character, not {mark!r}")


@dataclass(frozen=True)
class Loaded:
    """A file's table: an Arrow table, or a dense or sparse matrix with its columns' names."""

    data: Any
    names: Sequence[str] | None = None
    objects: pa.Array | None = None  # the rows' names
    weights: str | None = None  # the column that holds them
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Input:
    """A file, or all that a stream held."""

    path: Path
    content: bytes | None = field(default=None, repr=False)
    keys: Mapping[str, str] = field(default_factory=dict)  # columns that its folders name

    @classmethod
    def of(cls, path: Path) -> "Input":
        if str(path) == STANDARD_INPUT:
            return cls(Path("standard input"), sys.stdin.buffer.read())
        with cls(path).blamed(), path.open("rb") as file:  # for the system's own word on a failure
            return cls(path, None if file.seekable() else file.read())

    @property
    def is_compressed(self) -> bool:
        return self.path.suffix.lower() in COMPRESSED

    @property
    def suffix(self) -> str:
        return (self.path.with_suffix("") if self.is_compressed else self.path).suffix.lower()

    def with_keys(self, table: pa.Table) -> pa.Table:
        """Add the columns that the folders name, but for any that the file holds itself."""
        for name, value in self.keys.items():
            if name not in table.column_names:
                cells = pa.DictionaryArray.from_arrays(np.zeros(len(table), np.int32), [value])
                table = table.append_column(storage_only(pa.field(name, cells.type)), [cells])
        return table

    def stream(self) -> pa.NativeFile:
        source = str(self.path) if self.content is None else pa.py_buffer(self.content)
        names = dict(zip(COMPRESSED, ("gzip", "bz2", "zstd", "lz4"), strict=True))
        return pa.input_stream(source, names.get(self.path.suffix.lower()))

    def seekable(self) -> pa.NativeFile:
        return pa.BufferReader(self.stream().read()) if self.is_compressed else self.stream()

    def text(self, encoding: str, newline: str | None = None) -> io.TextIOWrapper:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        return io.TextIOWrapper(
            self.stream(), "utf-8-sig" if is_utf8 else encoding, newline=newline
        )

    def lines(self, encoding: str) -> pa.Array:
        with self.text(encoding) as file:
            text = file.read()
        if "\0" in text:
            raise UnicodeError
        lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
        if (long := pc.index(pc.greater(pc.binary_length(lines), LONGEST_ROW), True).as_py()) >= 0:
            raise at_line(long, f"it is longer than the limit of {LONGEST_ROW >> 20} MiB")
        return lines

    @contextlib.contextmanager
    def blamed(self, encoding: str = "utf-8") -> Iterator[None]:
        """Turn any failure to read into an error that names the file."""
        try:
            yield
        except InputError as error:
            raise type(error)(f"{self.path}: {error}") from error
        except (OSError, EOFError, pa.ArrowException, UnicodeError) as error:
            if isinstance(error, MemoryError):
                raise
            if isinstance(error, UnicodeError) or "CSV conversion error to" in str(error):
                raise InputError(
                    f"{self.path}: it is not {encoding} text; name its encoding with --encoding "
                    "(encoding=), such as cp1252 or utf-16, or remove any NUL characters"
                ) from error
            cause = getattr(error, "strerror", None) or " ".join(str(error).split())
            raise InputError(f"cannot read {self.path}: {cause}") from error


def at_line(index: int, cause: str) -> InputError:
    """Return the error for a line, given its position from 0."""
    return InputError(f"line {index + 1:,}: {cause}")


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"it has {count:,} columns, and the limit is {MOST_COLUMNS:,}")


def name_files(paths: Sequence[Path]) -> str:
    return listing(paths, most=3, longest=4096)
