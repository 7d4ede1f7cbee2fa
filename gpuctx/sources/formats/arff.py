"""Weka's ARFF files, dense and sparse."""

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.errors import InputError, listing
from gpuctx.limits import MOST_ARFF_CELLS
from gpuctx.names import unique_names
from gpuctx.results.text import plural
from gpuctx.sources.formats.arff_header import QUOTED, WORD, Attribute, read_header, unquoted
from gpuctx.sources.formats.inputs import Input, Options, at_line
from gpuctx.sources.formats.tables import KeptTable, TablePart
from gpuctx.values.cells import declared, storage_only

WEIGHTS = "weight"
NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"

_VALUE = rf"""(?:{QUOTED}|[^\s,{{}}%'"][^\s,{{}}%]*)"""
_VALUES = rf"[\s,]*(?:{_VALUE}(?:[\s,]+{_VALUE})*[\s,]*)?"
_ROW = rf"^(?:{_VALUES}|\s*\{{{_VALUES}\}}[\s,]*)(?:\{{\s*{_VALUE}\s*\}}\s*)?(?:%.*)?$"


@dataclass(frozen=True)
class _Words:
    """The data section, word by word. Each is a position among the distinct ones."""

    distinct: pa.Array  # without quotes, and null for a bare ?
    codes: np.ndarray
    lines: np.ndarray  # of each word

    def values(
        self, words: np.ndarray, parse: Callable[[pa.Array], pa.Array], complaint: str
    ) -> pa.Array:
        """Parse some words, each distinct one once. `parse` gives null for what it cannot read."""
        codes, inverse = np.unique(self.codes[words], return_inverse=True)
        text = self.distinct.take(codes)
        values = parse(text)
        if values.null_count > text.null_count:
            failed = pc.and_(values.is_null(), text.is_valid()).to_numpy(zero_copy_only=False)
            first = np.argmax(failed[inverse])
            found = text[inverse[first]].as_py()[:60]
            raise at_line(self.lines[words[first]], f"{found!r} {complaint}")
        return values.take(inverse)


def open_arff(file: Input, options: Options) -> TablePart:
    lines = file.lines()
    attributes, start = read_header(line.as_py() for line in lines)
    words, opens = _split(lines, start)
    firsts = np.flatnonzero(np.diff(words.lines, prepend=-1))
    ends, length = np.append(firsts[1:], len(opens)), len(firsts)
    if not length:
        raise InputError("the table has no rows")
    if length * len(attributes) > MOST_ARFF_CELLS:
        raise InputError(
            f"it has {length:,} × {len(attributes):,} cells, and the limit is {MOST_ARFF_CELLS:,}; "
            "load it as a SciPy sparse matrix"
        )
    weighted = (ends - firsts > 3) & opens[(ends - 3).clip(0)]
    rows, columns, cells = _cells(
        words, firsts, ends - 3 * weighted, opens[firsts], len(attributes)
    )
    order = np.argsort(columns, kind="stable")
    edges = np.searchsorted(columns[order], np.arange(len(attributes) + 1))
    arrays, fields = [], []
    for at, attribute in enumerate(attributes):
        own = order[edges[at] : edges[at + 1]]
        arrays.append(_column(attribute, words, cells[own], rows[own], length))
        field = declared(pa.field(attribute.name, arrays[-1].type))
        fields.append(field if attribute.kind == "nominal" else storage_only(field))
    name = None
    if weighted.any():
        (name,) = unique_names([WEIGHTS], [attribute.name for attribute in attributes])
        found = words.values(
            ends[weighted] - 2, _whole, "is a weight, and must be a whole number, 0 or more"
        )
        arrays.append(_filled_out(found, np.flatnonzero(weighted), length, 1))
        fields.append(pa.field(name, arrays[-1].type))
    return KeptTable.of(file, pa.Table.from_arrays(arrays, schema=pa.schema(fields)), name)


def _split(lines: pa.Array, start: int) -> tuple[_Words, np.ndarray]:
    """Return the words of the rows, and which of them are an opening brace."""
    lines = lines[start:]
    if (wrong := pc.index(pc.match_substring_regex(lines, _ROW), False).as_py()) >= 0:
        found = lines[wrong].as_py().strip()[:60]
        raise at_line(
            start + wrong, f"{found!r} has a quote or a brace that is open, or out of place"
        )
    if pc.match_substring_regex(lines, r"""['"{%\s]""").true_count:
        lines = pc.replace_substring_regex(lines, rf"({WORD}|[{{}}])|%.*|[\s,]+", "\\1\n")
        lists = pc.split_pattern(lines, "\n")
    else:
        lists = pc.split_pattern(lines, ",")
    flat = lists.flatten()
    present = pc.not_equal(flat, "")
    encoded = flat.filter(present).dictionary_encode()
    raw, codes = encoded.dictionary, encoded.indices.to_numpy()
    quoted = pc.match_substring_regex(raw, """^['"]""")
    plain = pa.array(map(unquoted, raw.filter(quoted).to_pylist()), raw.type)
    distinct = pc.if_else(pc.equal(raw, "?"), None, pc.replace_with_mask(raw, quoted, plain))
    places = pc.list_parent_indices(lists).filter(present).to_numpy() + start
    return _Words(distinct, codes, places), codes == pc.index(raw, "{").as_py()


def _cells(
    words: _Words, firsts: np.ndarray, ends: np.ndarray, sparse: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, column and word of each value that is given."""
    sizes = ends - firsts
    if len(wrong := np.flatnonzero(np.where(sparse, sizes % 2, sizes != width))):
        cause = f"it has {plural(int(sizes[wrong[0]]), 'value')}, for {plural(width, 'attribute')}"
        pairs = "a sparse row must be pairs of an index and a value"
        raise at_line(words.lines[firsts[wrong[0]]], pairs if sparse[wrong[0]] else cause)
    counts = np.where(sparse, sizes // 2 - 1, sizes)
    rows = np.repeat(np.arange(len(firsts)), counts)
    columns = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    paired = sparse[rows]
    cells = firsts[rows] + np.where(paired, 2 * columns + 2, columns)
    complaint = f"is no attribute's index; they count from 0 to {width - 1:,}"
    indices = words.values(cells[paired] - 1, lambda text: _whole(text, width), complaint)
    columns[paired] = indices.fill_null(-1).to_numpy()
    previous = np.where(np.diff(rows, prepend=-1) == 0, np.roll(columns, 1), -1)
    if len(wrong := np.flatnonzero(columns <= previous)):
        raise at_line(words.lines[cells[wrong[0]]], "the indices of a sparse row must rise")
    return rows, columns, cells


def _column(
    attribute: Attribute, words: _Words, cells: np.ndarray, rows: np.ndarray, length: int
) -> pa.Array:
    """What a sparse row leaves out is 0, or for labels the first, as in Weka."""
    name = f"{attribute.name!r}"
    if attribute.kind == "numeric":
        return _filled_out(
            words.values(cells, _numbers, f"is no number, as {name} must be"), rows, length, 0
        )
    if attribute.kind == "date":
        parse = lambda text: _dates(text, attribute.date_format)  # noqa: E731
        return _filled_out(
            words.values(cells, parse, f"is no date in the format of {name}"), rows, length, 0
        )
    levels = pa.array(attribute.levels, pa.large_string())
    if attribute.kind == "string":
        levels = pc.unique(words.distinct.take(words.codes[cells])).drop_null()
    complaint = f"is not declared for {name}, whose values are: {listing(attribute.levels)}"
    indices = words.values(cells, lambda text: pc.index_in(text, levels), complaint)
    indices = indices.cast(pa.int8()) if len(levels) < 128 else indices
    return pa.DictionaryArray.from_arrays(
        _filled_out(indices, rows, length, 0 if len(levels) else None), levels
    )


def _filled_out(values: pa.Array, rows: np.ndarray, length: int, default: int | None) -> pa.Array:
    if len(rows) == length:
        return values
    if values.type == pa.int64() and (pc.max(pc.abs(values)).as_py() or 0) < 128:
        values = values.cast(pa.int8())
    sources = np.full(length, len(rows))
    sources[rows] = np.arange(len(rows))
    return pa.concat_arrays([values, pa.array([default], values.type)]).take(sources)


def _numbers(text: pa.Array) -> pa.Array:
    text = pc.if_else(pc.match_substring_regex(text, NUMBER, ignore_case=True), text, None)
    is_whole = not pc.match_substring_regex(text, r"^-?\d{1,18}$").false_count
    return text.cast(pa.int64() if is_whole else pa.float64())


def _whole(text: pa.Array, limit: float = 2**53) -> pa.Array:
    numbers = _numbers(text).cast(pa.float64(), safe=False)
    fitting = pc.and_(pc.equal(numbers, pc.abs(pc.floor(numbers))), pc.less(numbers, float(limit)))
    return pc.if_else(fitting, numbers, None).cast(pa.int64())


def _dates(text: pa.Array, form: str) -> pa.Array:
    def parsed(cell: str | None) -> datetime.datetime | None:
        try:
            return datetime.datetime.strptime(cell or "", form) if cell else None
        except (ValueError, re.error):
            return None

    kind = pa.timestamp("ms" if "%f" in form else "s", "UTC" if "%z" in form else None)
    moments = pa.array(map(parsed, text.to_pylist()), kind)
    return moments if re.search("%[HIMSfz]", form) else moments.cast(pa.date32())
