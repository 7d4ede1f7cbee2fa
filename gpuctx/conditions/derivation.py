"""The two derivations of formal concept analysis: from attributes to objects, and back."""

import contextlib
from collections.abc import Iterator, Mapping, Set
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.conditions.extents import binary_columns
from gpuctx.conditions.text import AND
from gpuctx.context.context import as_context, rows_of
from gpuctx.context.labels import labelled_classes
from gpuctx.encoding.keys import Keys
from gpuctx.encoding.levels import Levels
from gpuctx.errors import InputError, listing
from gpuctx.names import as_names, find_names, loosely, names_among
from gpuctx.results.text import label, plural
from gpuctx.runtime.backend import HOST, Array, is_array, to_host
from gpuctx.runtime.fallback import falls_back

HAVING = object()  # the value asked of a binary attribute that is named alone


@falls_back
def extent(context: Any, attributes: Any) -> Array:
    """Return the numbers of the rows that have all these attributes, in rising order.

    Name a binary attribute alone, and any other with its value: `"odor = f"`, or in a mapping.
    A row that is left out, for a missing decision or a weight of 0, is in no extent.
    """
    context = as_context(context)
    wanted = list(_wanted(attributes, context.attributes))
    rows = rows_of(context.select([name for name, _ in wanted]))
    keys, labels = labelled_classes(rows)
    keys = keys.at(HOST)
    binary, holds = binary_columns(keys), np.ones(len(keys), bool)
    for name, value in wanted:
        column = keys.names.index(name)
        if value is HAVING and column not in binary:
            example = keys.levels[column].text(keys.codes(column)[:1])[0].as_py()
            raise InputError(f"{name!r} is not binary; give its value, as in '{name} = {example}'")
        codes = [binary[column]] if value is HAVING else _codes_of(name, value, keys.levels[column])
        holds &= np.isin(keys.codes(column), codes)
    xp = rows.place.xp
    return rows.home.put(
        xp.nonzero(xp.take(rows.place.put(np.append(False, holds)), labels + 1))[0]
    )


def _wanted(attributes: Any, names: tuple[str, ...]) -> Iterator[tuple[str, object]]:
    if isinstance(attributes, Mapping):
        pairs = list(attributes.items())
    else:
        known = {loosely(name) for name in names}
        pairs = [
            _split(part, known) for text in as_names(attributes) for part in _clauses(text, known)
        ]
    for name, value in pairs:
        yield names_among(name, names, "attribute")[0], value


def _clauses(text: str, known: set[str]) -> list[str]:
    """Take a condition apart, unless its ampersand belongs to a name or a value."""
    parts = text.split(AND)
    return parts if all(loosely(_split(part, known)[0]) in known for part in parts) else [text]


def _split(text: str, known: set[str]) -> tuple[str, object]:
    """Part a name from its value. Either may hold an equals sign."""
    if loosely(text) not in known:
        for at in reversed([at for at, mark in enumerate(text) if mark == "="]):
            if loosely(text[:at]) in known:
                return text[:at].removesuffix(" "), text[at + 1 :].strip()
    return text, HAVING


def _codes_of(name: str, value: object, levels: Levels) -> list[int]:
    """Find a value among levels, as it is or as it is written."""
    if pa.types.is_temporal(levels.values.type):
        with contextlib.suppress(pa.ArrowException, TypeError):
            value = pa.array([value]).cast(levels.values.type)[0].as_py()
    value = value.item() if isinstance(value, np.generic) else value
    wanted, written = label(None if value != value else value), levels.text(np.arange(len(levels)))
    found = np.flatnonzero(pc.equal(written, wanted).to_numpy(zero_copy_only=False)).tolist() or [
        code
        for code, level in enumerate(levels.values.to_pylist())
        if level == value or label(level) == wanted or _same_number(level, wanted)
    ]
    if not found:
        values = listing(written.take(levels.in_order(np.arange(len(levels)))).to_pylist(), 10)
        hint = "; for an interval, cut the context with discretize" if wanted[:1] == "(" else ""
        raise InputError(f"no row has {name} = {wanted}; its values are: {values}{hint}")
    return found


def _same_number(level: object, text: str) -> bool:
    try:
        number = {"true": 1.0, "false": 0.0}.get(text.lower())
        return level == (float(text) if number is None else number)
    except ValueError:
        return False


@falls_back
def intent(context: Any, rows: Any) -> tuple[str, ...]:
    """Return what these rows, given by number, name or mask, all have, in column order.

    A binary attribute stands by its name and any other as `"odor = f"`, as `extent` takes them.
    Rows that are left out are passed over, and no rows at all share everything.
    """
    table = rows_of(context)
    given = [rows] if isinstance(rows, str) else list(rows) if isinstance(rows, Set) else rows
    if (
        table.objects is not None
        and not is_array(given)
        and any(isinstance(row, str) for row in np.array(given, object).flat)
    ):
        given = find_names(given, table.objects.to_pylist(), "object")
    chosen = _row_numbers(given, table.length)
    keys, labels = labelled_classes(table)
    classes = np.unique(to_host(table.place.xp.take(labels, table.place.put(chosen))))
    some, binary = keys.take(table.place.put(classes[classes >= 0])).at(HOST), binary_columns(keys)
    return tuple(
        text for column in range(len(keys.names)) for text in _shared(some, keys, column, binary)
    )


def _shared(some: Keys, every: Keys, column: int, binary: Mapping[int, int]) -> list[str]:
    name, levels, codes = some.names[column], some.levels[column], some.codes(column)
    if column in binary:
        return [name] if (codes == binary[column]).all() else []
    if not len(codes):
        codes = levels.in_order(np.unique(to_host(every.codes(column))))
    else:
        codes = codes[: int((codes == codes[0]).all())]
    return [f"{name} = {value}" for value in levels.text(codes).to_pylist()]


def _row_numbers(given: Any, length: int) -> np.ndarray:
    numbers = np.atleast_1d(to_host(given) if is_array(given) else np.asarray(given))
    if numbers.dtype == bool and numbers.shape == (length,):
        return np.flatnonzero(numbers)
    if numbers.ndim != 1 or (len(numbers) and numbers.dtype.kind not in "iu"):
        raise InputError(f"rows must be row numbers, or a mask of {plural(length, 'row')}")
    if len(outside := numbers[(numbers < 0) | (numbers >= length)]):
        raise InputError(f"there is no row {outside[0]:,}; they count from 0 to {length - 1:,}")
    return numbers.astype(np.int64)
