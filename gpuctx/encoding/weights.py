"""Row weights: whole-number frequencies."""

from gpuctx.encoding.columns import Columns
from gpuctx.errors import InputError
from gpuctx.limits import MAX_TOTAL_WEIGHT
from gpuctx.runtime.backend import Array

CHECKED_ROWS = 2**22


def weights_of(block: Columns) -> Array:
    """Return a block's weights, in the type that they were given in."""
    _, matrix, _ = next(block.numbers())
    return matrix[:, 0]


def check_weights(column: Columns, first_row: int = 0) -> float:
    """Return their sum."""
    name, xp, total = column.names[0], column.place.xp, 0.0
    if column.nominal:
        raise InputError(f"weights must be whole numbers, but {name!r} holds text or categories")
    for start in range(0, column.length, CHECKED_ROWS):
        stop = min(start + CHECKED_ROWS, column.length)
        weights = xp.astype(weights_of(column.rows(start, stop, column.place)), xp.float64)
        wrong = (weights < 0) | (weights != xp.floor(weights)) | xp.isinf(weights)
        if xp.any(wrong):
            row = int(xp.nonzero(wrong)[0][0])
            value = float(weights[row])
            found = "is missing" if value != value else f"is {value:.15g}"
            raise InputError(
                f"weights must be whole numbers, 0 or more, but {name!r} {found} in row "
                f"{first_row + start + row:,} (counting from 0); "
                "a weight says how often its row occurs"
            )
        total += float(xp.sum(weights))
    check_total(total)
    return total


def check_total(total: float) -> None:
    if total >= MAX_TOTAL_WEIGHT:
        raise InputError(f"the weights sum to {total:.3g}; the limit is 2**53")
