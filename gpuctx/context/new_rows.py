"""New rows for something fitted: columns are matched by name, and values by value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.context.context import Context, changed, readings_of, rows_of
from gpuctx.context.roles import Roles
from gpuctx.context.rows import Rows
from gpuctx.encoding.columns import CutColumns, names_of
from gpuctx.encoding.intervals import in_intervals, intervals_for
from gpuctx.encoding.keys import Keys
from gpuctx.encoding.levels import Levels, spelled_like, unite
from gpuctx.errors import InputError, listing
from gpuctx.results.text import plural
from gpuctx.runtime.backend import Array, place_of
from gpuctx.sources.dask import collection_source, is_collection
from gpuctx.sources.source import Source, source_of
from gpuctx.values.cells import Conventions, is_text
from gpuctx.values.kinds import ANSWERS, COMMA, KINDS, PLAIN, TEXT, matching
from gpuctx.values.readings import Reading
from gpuctx.values.spellings import MOST_LABELS, plainly


@dataclass(frozen=True)
class Origin:
    """What must be known of a table to take new rows as it was taken."""

    attributes: tuple[str, ...]
    width: int | None = None  # with the columns that were no attributes
    readings: Mapping[str, Reading] = field(default_factory=dict)
    conventions: Conventions = field(default_factory=Conventions)

    @classmethod
    def of(cls, data: Any) -> "Origin":
        """Return the origin of a context, or what a partition knows of its own."""
        if not isinstance(data, Context):
            return cls(data.attributes)
        source = data._source
        return cls(data.attributes, data._width, readings_of(data), source.rules.conventions)

    def new_rows(
        self, data: Any, needed: Sequence[str], cuts: Mapping[str, Sequence[float]], purpose: str
    ) -> Rows:
        """Return the needed columns of new data, read and cut as before. Every row counts once."""
        context = data if isinstance(data, Context) else self._context(data, purpose)
        if lacking := sorted(set(needed) - set(context.attributes)):
            raise InputError(f"the rows to {purpose} lack these columns: {listing(lacking)}")
        source = self._read_as_before(context._source, needed)
        rows = rows_of(changed(context, source=source, roles=Roles(tuple(needed), (), ())))
        labels = names_of(
            [g for g in rows.attributes if g.nominal and not isinstance(g, CutColumns)]
        )
        intervals = intervals_for(rows.attributes, {n: cuts[n] for n in cuts if n not in labels})
        return replace(rows, attributes=in_intervals(rows.attributes, intervals), place=rows.home)

    def _read_as_before(self, source: Source, needed: Sequence[str]) -> Source:
        """Too few rows may have been given to show a column's kind, or its decimal mark."""
        readings = source.readings_of(needed)
        for name in set(needed) & set(self.readings):
            own, before = readings.get(name, Reading()), self.readings[name]
            if own.fits_either_mark and (own.kind == COMMA) != (before.kind == COMMA):
                raise InputError(
                    f"column {name!r} was read with the other decimal mark before; "
                    "name it with decimal="
                )
            if own.kind in (TEXT, ANSWERS):
                readings[name] = before
        return source.read_again(readings, self.conventions)

    def _context(self, data: Any, purpose: str) -> Context:
        """An array holds either the attributes, or all the columns that they were taken from."""
        source = collection_source(data, None)[0] if is_collection(data) else source_of(data)
        is_record_array = getattr(getattr(data, "dtype", None), "names", None)
        if not (isinstance(data, Mapping | Source) or hasattr(data, "columns") or is_record_array):
            if (width := len(source.schema.names)) == len(self.attributes):
                source = source.renamed(list(self.attributes))
            elif width != self.width:
                columns = plural(len(self.attributes), "column")
                raise InputError(f"the array to {purpose} must have {columns}, not {width:,}")
        return Context(replace(source, readings=dict(self.readings), row_names=None))


def matched_levels(name: str, fitted: Levels, levels: Levels) -> np.ndarray:
    """Return the fitted code of each level, or `len(fitted)` if it was never seen."""
    known, given = fitted.values, _plainly_like(spelled_like(levels, fitted).values, fitted.values)
    codes = np.arange(len(known))
    if given.null_count < len(given) and known.null_count < len(known):
        if fitted.cuts != levels.cuts:
            held, holds = (
                ("labels", "intervals")
                if fitted.cuts is None
                else ("numbers or dates", "other text")
            )
            raise InputError(f"column {name!r} held {held}, but now holds {holds}")
        if is_text(known.type) and not is_text(given.type):
            codes, known, given = _as_values(name, known, given)
        elif fitted.nominal and is_text(given.type):
            known = known.cast(given.type)
        elif {known.type, given.type} == {pa.float32(), pa.float64()}:
            known, given = known.cast(pa.float32()), given.cast(pa.float32())
    union, (old, new) = unite(name, [Levels(known), Levels(given)])
    found = np.full(len(union), len(fitted))
    found[slice(len(known)) if old is None else old] = codes
    return found[: len(levels)] if new is None else found[new]


def _plainly_like(given: pa.Array, known: pa.Array) -> pa.Array:
    """Write an unknown label as a known one, if only a full stop or full-width forms part them."""
    if not (is_text(given.type) and is_text(known.type)) or len(known) > MOST_LABELS:
        return given
    is_new = pc.and_not(given.is_valid(), pc.is_in(given, known.cast(given.type)))
    if not 0 < is_new.true_count <= MOST_LABELS:
        return given
    spelling = {plainly(label): label for label in known.drop_null().to_pylist()}
    labels = [spelling.get(plainly(label), label) for label in given.filter(is_new).to_pylist()]
    return pc.replace_with_mask(given, is_new, pa.array(labels, given.type))


def _as_values(
    name: str, labels: pa.Array, given: pa.Array
) -> tuple[np.ndarray, pa.Array, pa.Array]:
    """Match labels such as `1.50` to new rows that, lacking the other labels, were read as values.

    Return the codes of those that can be, their values, and the given ones in the same type.
    """
    if pa.types.is_temporal(given.type):
        return np.arange(len(labels)), labels, given.cast(labels.type)
    pattern = "true|false|x" if given.type == pa.bool_() else KINDS[PLAIN].pattern
    codes = np.flatnonzero(matching(labels, pattern).fill_null(True).to_numpy(zero_copy_only=False))
    text = labels.take(codes)
    if given.type == pa.bool_():
        values = pc.not_equal(pc.ascii_lower(text), "false")
    else:
        kind = pa.float32() if given.type == pa.float32() else pa.float64()
        values, given = text.cast(kind), given.cast(kind, safe=False)
    wanted = pc.is_in(values, given).to_numpy(zero_copy_only=False)
    if len(pc.unique(values.filter(wanted))) < wanted.sum():
        raise InputError(
            f"column {name!r} held labels that are alike as values, and now holds values; "
            "give it as text, or read it as nominal"
        )
    return codes[wanted], values.filter(wanted), given


def matched_codes(keys: Keys, name: str, fitted: Levels) -> Array:
    """Return a column's values as codes of the fitted levels."""
    column, place = keys.names.index(name), place_of(keys.words)
    recode = place.put(matched_levels(name, fitted, keys.levels[column]))
    return place.xp.take(recode, keys.codes(column))
