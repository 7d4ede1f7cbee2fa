"""Turning what a user observed into beliefs, for one case or for arrays of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuctx.errors import InputError, listing
from gpuctx.names import names_among
from gpuctx.networks.propositions import Belief
from gpuctx.runtime.backend import HOST, Array, Place, is_array, place_of, plain_bools

SURE = 5  # the certainty factor of what is known to be true


@dataclass(frozen=True)
class Observations:
    """Probabilities by name, NaN where a case lacks one. All broadcast to `shape`."""

    values: dict[str, Array]
    place: Place
    shape: tuple[int, ...]

    @classmethod
    def of(cls, priors: Mapping[str, float], observed: Any, certainties: Any) -> "Observations":
        given = [
            (find_node(name, priors), _as_array(name, value), is_factor)
            for values, is_factor in ((observed, False), (certainties, True))
            for name, value in _items(values)
            if value is not None
        ]
        place = next((p for _, value, _ in given if (p := place_of(value)) != HOST), HOST)
        xp, values = place.xp, {}
        for name, array, is_factor in given:
            if name in values:
                raise InputError(f"{name!r} is observed twice; give it one value")
            array = place.put(array)
            array = xp.astype(
                plain_bools(array) if array.dtype == xp.bool else array, xp.float64, copy=False
            )
            _check_range(name, array, is_factor)
            if is_factor:
                prior, share = priors[name], array / SURE
                array = xp.where(share > 0, share + (1 - share) * prior, (1 + share) * prior)
            values[name] = array
        shapes = {name: tuple(array.shape) for name, array in values.items() if array.ndim}
        if len(set(shapes.values())) > 1:
            sizes = listing(
                f"{name} {' × '.join(map(str, shape))}" for name, shape in shapes.items()
            )
            raise InputError(f"the observations must have one value for each case, but: {sizes}")
        return cls(values, place, next(iter(shapes.values()), ()))

    def override(self, name: str, belief: Belief) -> Belief:
        """Return the belief in a name: as observed, and where it was not, as given."""
        if (seen := self.values.get(name)) is None:
            return belief
        xp = self.place.xp
        if not xp.any(unseen := xp.isnan(seen)):
            return Belief(seen, 1 - seen)
        return Belief(xp.where(unseen, belief.true, seen), xp.where(unseen, belief.false, 1 - seen))


def _items(values: Any) -> Iterator[tuple[Any, Any]]:
    if hasattr(values, "columns"):
        return ((name, values[name]) for name in getattr(values, "column_names", values.columns))
    if values is None or isinstance(values, Mapping):
        return iter((values or {}).items())
    raise InputError(f"observations must map names to values, not be a {type(values).__name__}")


def _as_array(name: object, value: Any) -> Array:
    try:
        if is_array(value) and not isinstance(value, np.ndarray | np.generic):
            return value
        if np.asarray(value).dtype.kind in "biufO":
            if hasattr(value, "isna"):  # pandas, whose NA is no float
                return value.to_numpy(float, na_value=np.nan)
            return np.ma.filled(np.ma.asarray(value, float), np.nan)
    except (TypeError, ValueError):
        pass
    raise InputError(f"the observation of {name!r} must be a number, or an array of numbers")


def _check_range(name: str, array: Array, is_factor: bool) -> None:
    xp, (low, high) = place_of(array).xp, (-SURE, SURE) if is_factor else (0, 1)
    wrong = (array < low) | (array > high) if array.ndim else ~((array >= low) & (array <= high))
    if xp.any(wrong):
        case = int(xp.nonzero(xp.reshape(wrong, (-1,)))[0][0])
        value = float(xp.reshape(array, (-1,))[case])
        kind = "certainty factor" if is_factor else "probability"
        where = f" in case {case:,} (counting from 0)" if array.ndim else ""
        raise InputError(
            f"the {kind} of {name!r} must be from {low} to {high}, not {value:g}{where}"
        )


def find_node(wanted: object, priors: Mapping[str, float]) -> str:
    """Return the name of a network that is meant."""
    if (wanted := str(wanted)) in priors:
        return wanted
    return names_among(wanted, list(priors), "name")[0]
