"""How CPU kernels are compiled, and the instructions that Numba does not expose."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if any cache folder is writable."""
    try:
        return numba.njit(nogil=True, cache=True)(function)
    except RuntimeError:
        return numba.njit(nogil=True)(function)


def inlined(function: Callable[..., Any]) -> Any:
    return numba.njit(inline="always")(function)


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a contiguous read-only view: Numba compiles again for each other kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic
def eight_bytes(_: Any, array: Any, start: Any) -> Any:
    """Return the word that starts at any byte (little-endian)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, array, arguments[0], arguments[1], ir.IntType(64))

    return types.uint64(array, types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring a byte into cache. It may lie past the array's end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        pointer, number = builder.gep(data, [arguments[1]]), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, number(0), number(3), number(1)])  # to read, soon, as data

    return types.void(array, types.int64), generate


@intrinsic
def bytes_equal(_: Any, array: Any, start: Any, byte: Any) -> Any:
    """Return a word whose bit k says whether byte `start + k` is the one given (little-endian)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        cells = _load(context, builder, array, arguments[0], arguments[1], vector)
        wanted = _repeated(builder, builder.trunc(arguments[2], ir.IntType(8)), vector)
        return builder.bitcast(builder.icmp_unsigned("==", cells, wanted), ir.IntType(64))

    return types.uint64(array, types.int64, types.int64), generate


@intrinsic
def eight_fields(_: Any, array: Any, start: Any, plan: Any, at: Any) -> Any:
    """Return the OR of `min(cell - base, limit) << shift` over eight cells from `start`.

    From `at`, the plan holds eight bases, eight limits and eight shifts. NaN gives 0, and so does a
    limit of 0.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number, words = ir.IntType(64), ir.VectorType(ir.IntType(64), 8)
        vector = ir.VectorType(context.get_data_type(array.dtype), 8)
        cells = _load(context, builder, array, arguments[0], arguments[1], vector)
        bases, limits, shifts = (
            _load(context, builder, plan, arguments[2], builder.add(arguments[3], number(k)), words)
            for k in (0, 8, 16)
        )
        if isinstance(array.dtype, types.Float):  # NaN, or a skipped cell, may fit no integer
            used = builder.icmp_unsigned("!=", limits, words(None))
            used = builder.and_(used, builder.fcmp_ordered("==", cells, cells))
            codes = builder.sub(builder.fptosi(cells, words), bases)
            codes = builder.select(used, codes, words(None))
        else:
            widen = builder.sext if array.dtype.signed else builder.zext
            codes = builder.sub(widen(cells, words), bases)
        codes = builder.select(builder.icmp_unsigned("<", codes, limits), codes, limits)
        name, kind = "llvm.vector.reduce.or.v8i64", ir.FunctionType(number, [words])
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [builder.shl(codes, shifts)])

    return types.uint64(array, types.int64, plan, types.int64), generate


@intrinsic
def count_below(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Return how many of the sixteen cells from `start` are less than a value of their type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(context.get_data_type(array.dtype), 16)
        cells = _load(context, builder, array, arguments[0], arguments[1], vector)
        values = _repeated(builder, arguments[2], vector)
        if isinstance(array.dtype, types.Float):
            compare = builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if array.dtype.signed else builder.icmp_unsigned
        bits = builder.bitcast(compare("<", cells, values), ir.IntType(16))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(array, types.int64, array.dtype), generate


def _repeated(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _load(context: Any, builder: Any, kind: Any, array: Any, start: Any, wanted: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.load(builder.bitcast(builder.gep(data, [start]), wanted.as_pointer()), align=1)
