"""The class of every row."""

from gpuctx.context.rows import Rows
from gpuctx.encoding.blocks import Block
from gpuctx.encoding.keys import Keys, concatenate
from gpuctx.runtime.backend import Array


def labelled_classes(rows: Rows) -> tuple[Keys, Array]:
    """Return the classes in order of first appearance, and each row's; -1 if it is left out."""
    xp = rows.place.xp
    visits = list(rows.visit(_classes_in))
    found = concatenate([visit.result[0] for visit in visits if visit.result])
    classes, merged, _ = found.distinct()
    nowhere, pieces, seen = rows.place.zeros(1, xp.int64) - 1, [], 0
    for visit in visits:
        if visit.result is None:
            pieces.append(xp.broadcast_to(nowhere, (visit.length,)))
            continue
        keys, labels = visit.result
        overall = xp.astype(merged[seen : seen + len(keys)], xp.int64)
        pieces.append(xp.take(xp.concat([nowhere, overall]), labels + 1))
        seen += len(keys)
    return classes, xp.concat(pieces)


def _classes_in(block: Block) -> tuple[Keys, Array]:
    keys, labels, _ = block.keys(block.attributes).distinct(block.kernels)
    if block.counted is None:
        return keys, labels
    xp, counted = block.place.xp, block.place.put(block.counted)
    positions = xp.where(counted, xp.cumulative_sum(xp.astype(counted, xp.int64)) - 1, 0)
    return keys, xp.where(counted, xp.take(labels, positions), -1)
