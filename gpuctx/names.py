"""Column names: making them unique, and finding the ones that a user means."""

import unicodedata
from collections.abc import Iterable, Sequence

from gpuctx.errors import UnknownColumnError, listing


def as_names(names: object) -> list[str]:
    """Return one name, several or none as a list."""
    if names is None:
        return []
    if isinstance(names, Iterable) and not isinstance(names, str):
        return [str(name) for name in names]
    return [str(names)]


def unique_names(names: Iterable[object], taken: Iterable[str] = ()) -> list[str]:
    """Name an unnamed column by its position, and add `_2`, `_3`, … to a repeated name."""
    given = [str(name) for name in names]
    used = set(taken)
    reserved = used | set(given)
    repeats: dict[str, int] = {}
    result = []
    for position, original in enumerate(given):
        name = stem = original or f"a{position}"
        while name in used or (name != original and name in reserved):
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem}_{repeats[stem]}"
        used.add(name)
        result.append(name)
    return result


def loosely(text: str) -> str:
    """Return a name without what people vary when they type it: case, spaces and Unicode form."""
    return unicodedata.normalize("NFC", text).casefold().replace(" ", "")


def find_names(wanted: object, names: Sequence[str], role: str) -> list[int]:
    """Return where each wanted name stands. One may be written `loosely`, if that is clear."""
    wanted = as_names(wanted)
    exact = {name: index for index, name in enumerate(names)} if wanted else {}
    found = (exact[name] if name in exact else _find_alike(name, names, role) for name in wanted)
    return list(dict.fromkeys(found))


def _find_alike(wanted: str, names: Sequence[str], role: str) -> int:
    for fold in str.casefold, loosely:
        alike = [index for index, name in enumerate(names) if fold(name) == fold(wanted)]
        if len(alike) == 1:
            return alike[0]
    raise UnknownColumnError(
        f"unknown {role} {wanted!r}; choose from: {listing(names) or '(none)'}"
    )


def names_among(wanted: object, names: Sequence[str], role: str) -> tuple[str, ...]:
    """Return the names that are meant, as `names` has them."""
    return tuple(names[at] for at in find_names(wanted, names, role))
