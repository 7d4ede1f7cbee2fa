"""NumPy's .npy files."""

import math
import tokenize
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuctx.errors import InputError
from gpuctx.names import unique_names
from gpuctx.sources.batches import Batch, batch_of
from gpuctx.sources.formats.inputs import Input, Options, check_columns
from gpuctx.sources.formats.matrices import MatrixPart
from gpuctx.sources.formats.tables import PART_ROWS, rows_in_a_batch
from gpuctx.sources.parts import Part


def open_npy(file: Input, options: Options) -> "NpyPart":
    with file.seekable() as stream:
        shape, _, dtype = _header(stream)
    empty = np.empty((0, *shape[1:]), dtype)
    return NpyPart(file, empty, unique_names(dtype.names or [""] * shape[1]), length=shape[0])


@dataclass
class NpyPart(MatrixPart):
    """Its `matrix` has no rows, and the type that they are to get."""

    start: int = 0

    def whole(self) -> np.ndarray:
        with self.file.blamed(), self.file.seekable() as stream:
            shape, order, dtype = _header(stream)
            cells = np.frombuffer(stream.read_buffer(math.prod(shape) * dtype.itemsize), dtype)
        return cells.reshape(shape, order=order)

    def split(self) -> Sequence[Part]:
        length = self.length or 0
        starts = range(0, length, PART_ROWS)
        return [replace(self, start=at, length=min(PART_ROWS, length - at)) for at in starts]

    def batches(self, columns: Sequence[str], size: float) -> Iterator[Batch]:
        top, stop = self.start, self.start + (self.length or 0)
        with self.file.blamed(), self.file.unchanged():
            while top < stop:
                # Mapped afresh, so that the pages that were read do not stay with the process.
                whole = np.load(self.file.folder / self.file.path, mmap_mode="r")
                rows = whole[top : min(stop, top + rows_in_a_batch(size, whole[:1].nbytes))]
                yield batch_of(np.array(rows, None if rows.ndim == 1 else self.matrix.dtype))
                top += len(rows)


def _header(stream: Any) -> tuple[tuple[int, ...], Any, np.dtype]:
    """Return the shape, memory order and type, having checked them against the file's size."""
    try:
        major, _ = np.lib.format.read_magic(stream)
        parse = (
            np.lib.format.read_array_header_1_0
            if major == 1
            else np.lib.format.read_array_header_2_0
        )
        shape, by_column, dtype = parse(stream)
    except (ValueError, TypeError, SyntaxError, SystemError, tokenize.TokenError) as error:
        # Python 3.12's tokenizer raises SystemError at a NUL.
        raise InputError(f"it is damaged, or no .npy file ({error})") from error
    if dtype.hasobject:
        raise InputError("it holds pickled objects, which are never loaded; save it as Parquet")
    if len(shape) != (1 if dtype.names else 2) or min(shape) < 0 or not dtype.itemsize:
        raise InputError(f"its shape is {shape}, but a table has rows and columns")
    check_columns(len(dtype.names or ()) or shape[-1])
    held, needed = stream.size() - stream.tell(), math.prod(shape) * dtype.itemsize
    if held != needed:
        raise InputError(f"its shape {shape} needs {needed:,} bytes, but it holds {held:,}")
    return shape, "F" if by_column else "C", dtype
