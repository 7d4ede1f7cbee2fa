"""New rows for something fitted: columns are matched by name, and values by value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuctx.context.context import Context, rows_of
from gpuctx.context.rows import Rows
from gpuctx.encoding.columns import ArrowColumn, Columns, CutColumns
from gpuctx.encoding.intervals import cut_columns
from gpuctx.encoding.keys import Keys
from gpuctx.encoding.levels import Levels, spelled_like, unite
from gpuctx.errors import InputError, listing
from gpuctx.results.text import plural
from gpuctx.runtime.backend import Array, place_of
from gpuctx.sources.batches import Source, as_arrow, source_of
from gpuctx.sources.dask import collection_source, is_collection
from gpuctx.sources.typed import typed
from gpuctx.values.cells import Conventions, is_text
from gpuctx.values.inference import Reading
from gpuctx.values.kinds import COMMA, CROSSES, KINDS, PLAIN, matching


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
        return cls(
            data.attributes, (rows := rows_of(data)).given_width, rows.readings, rows.conventions
        )

    def new_rows(
        self, data: Any, needed: Sequence[str], cuts: Mapping[str, Sequence[float]], purpose: str
    ) -> Rows:
        """Return the needed columns of new data, read and cut as before. Every row counts once."""
        context = data if isinstance(data, Context) else self._context(data, needed, purpose)
        if lacking := sorted(set(needed) - set(context.attributes)):
            raise InputError(f"the rows to {purpose} lack these columns: {listing(lacking)}")
        rows = rows_of(context.select(needed))
        for name in {*needed} & {*self.readings} & {*rows.readings}:
            if rows.readings[name].fits_either_mark and (rows.readings[name].kind == COMMA) != (
                self.readings[name].kind == COMMA
            ):
                raise InputError(
                    f"column {name!r} was read with the other decimal mark before; "
                    "name it with decimal="
                )
        # Too few rows may have been read to show their kind.
        (groups,), readings = typed(
            [list(map(self._as_before, rows.attributes))],
            self.conventions,
            self.readings,
            set(needed),
        )
        if rows.stream:
            rows = replace(
                rows,
                stream=replace(
                    rows.stream,
                    readings={
                        **rows.stream.readings,
                        **{n: r for n, r in readings.items() if n in self.readings},
                    },
                ),
            )
        labels = {n for g in groups if g.nominal and not isinstance(g, CutColumns) for n in g.names}
        groups = cut_columns(groups, {name: cuts[name] for name in cuts if name not in labels})
        return replace(rows, attributes=groups, decisions=(), weights=None, place=rows.home)

    def _as_before(self, group: Columns) -> Columns:
        """Empty cells with no x among them may have been taken for missing numbers."""
        reading = self.readings.get(group.names[0])
        if (
            reading
            and reading.kind == CROSSES
            and not group.nominal
            and len(group.names) == 1
            and (cells := as_arrow(group)).null_count == len(cells)
        ):
            return ArrowColumn(group.names, cells.cast(pa.string()), True)
        return group

    def _context(self, data: Any, needed: Sequence[str], purpose: str) -> Context:
        """An array holds either the attributes, or all the columns that they were taken from."""
        source = (
            collection_source(data, None, None, None)[0] if is_collection(data) else source_of(data)
        )
        if not (
            isinstance(data, Mapping | Source)
            or hasattr(data, "columns")
            or getattr(getattr(data, "dtype", None), "names", None)
        ):
            if (width := len(source.names)) == len(self.attributes):
                source = (
                    collection_source(data, None, None, self.attributes)[0]
                    if source.stream
                    else source.renamed(list(self.attributes))
                )
            elif width != self.width:
                columns = plural(len(self.attributes), "column")
                raise InputError(f"the array to {purpose} must have {columns}, not {width:,}")
        source = replace(source, readings=self.readings, has_row_names=False)
        return Context(source, ignore=sorted(set(source.names) - set(needed)))


def matched_levels(name: str, fitted: Levels, levels: Levels) -> np.ndarray:
    """Return the fitted code of each level, or `len(fitted)` if it was never seen."""
    known, given = fitted.values, spelled_like(levels, fitted).values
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
