"""Files that hold a matrix, as parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from gpuctx.errors import InputError
from gpuctx.names import find_names
from gpuctx.sources.batches import batch_of
from gpuctx.sources.formats.inputs import Input
from gpuctx.sources.formats.tables import check_same_columns
from gpuctx.sources.parts import Part
from gpuctx.sources.source import Source


@dataclass
class MatrixPart(Part):
    """A dense or sparse matrix, or an array of records, that was read as it was opened."""

    file: Input
    matrix: Any
    names: list[str]
    objects: pa.Array | None = None  # the rows' names

    def whole(self) -> Any:
        return self.matrix


def matrix_source(parts: Sequence[MatrixPart], keep: bool) -> Source:
    """Join files end to end. Unless their rows are kept, they must be .npy files."""
    first, kinds = parts[0], [part.matrix.dtype for part in parts]
    check_same_columns(parts, [part.names for part in parts])
    if len({kind.kind in "biuf" or kind.kind for kind in kinds}) > 1:
        raise InputError("the files' columns differ in type: some hold numbers and some do not")
    if not keep:
        for part in parts:
            part.matrix = (
                part.matrix if kinds[0].names else part.matrix.astype(np.result_type(*kinds))
            )
        return Source(batch_of(first.matrix), [own for part in parts for own in part.split()])
    matrix, objects = first.whole(), None
    if len(parts) > 1:
        matrix = np.concatenate([matrix, *(_in_order(part, first.names) for part in parts[1:])])
    if first.objects is not None:
        objects = pa.chunked_array([part.objects for part in parts])
    return Source(batch_of(matrix, first.names), objects=objects, own_notes=first.notes)


def _in_order(part: MatrixPart, names: list[str]) -> np.ndarray:
    if part.matrix.dtype.names:
        return np.asarray(part.whole()[names])
    return np.asarray(part.whole()[:, find_names(names, part.names, "column")])
