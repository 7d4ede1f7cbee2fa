"""Column names: making them unique, and finding the ones that a user means."""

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


def find_names(wanted: object, names: Sequence[str], role: str) -> list[int]:
    """Return where each wanted name stands. Case is ignored if that leaves one match."""
    wanted = as_names(wanted)
    exact = {name: index for index, name in enumerate(names)} if wanted else {}
    found = []
    for name in wanted:
        if name in exact:
            found.append(exact[name])
            continue
        alike = [i for i, other in enumerate(names) if other.casefold() == name.casefold()]
        if len(alike) != 1:
            choices = listing(names) or "(none)"
            raise UnknownColumnError(f"unknown {role} {name!r}; choose from: {choices}")
        found.append(alike[0])
    return list(dict.fromkeys(found))
