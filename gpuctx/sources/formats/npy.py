"""NumPy's .npy files."""

import math
import tokenize
from typing import Any

import numpy as np

from gpuctx.errors import InputError
from gpuctx.sources.formats.inputs import Input, Loaded, Options, check_columns


def read_npy(file: Input, options: Options) -> Loaded:
    with file.seekable() as stream:
        shape, order, dtype = read_header(stream)
        cells = np.frombuffer(stream.read_buffer(math.prod(shape) * dtype.itemsize), dtype)
    return Loaded(cells.reshape(shape, order=order))


def read_header(stream: Any) -> tuple[tuple[int, ...], Any, np.dtype]:
    """Return the shape, memory order and type, having checked them against the file's size."""
    try:
        major, _ = np.lib.format.read_magic(stream)
        parse = (
            np.lib.format.read_array_header_1_0
            if major == 1
            else np.lib.format.read_array_header_2_0
        )
        shape, by_column, dtype = parse(stream)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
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
