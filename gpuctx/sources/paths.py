"""The files that paths, folders and globs stand for, and the columns that their folders name."""

import glob
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from gpuctx.errors import InputError, listing
from gpuctx.sources.formats.inputs import NOT_DATA, SUFFIXES, Input, suffix_of

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
TABLES_WITH_LOGS = {
    "a Delta": "_delta_log",
    "a Hudi": ".hoodie",
    "an Iceberg": "metadata/*.metadata.json",
}


def inputs_at(
    given: Sequence[Path], format: str | None, encoding: str
) -> tuple[list[Input], list[str]]:
    """Return the files, and notes on any that were passed over.

    Each file has the `key=value` folders below the one that holds all that are given.
    """
    if not given:
        raise InputError("there is no file to read; name at least one")
    paths, notes = zip(*(expanded(pattern, format) for pattern in given), strict=True)
    files = [Input.of(path, encoding) for path in itertools.chain(*paths)]
    roots = zip(*(_root(pattern).absolute().parts for pattern in given), strict=False)
    depth = len(list(itertools.takewhile(lambda alike: len(set(alike)) == 1, roots)))
    found = [_keys(file.path.absolute().parts[depth:-1]) for file in files]
    names = dict.fromkeys(name for keys in found for name in keys)
    every = ({name: keys.get(name, "") for name in names} for keys in found)
    files = [replace(file, keys=keys) for file, keys in zip(files, every, strict=True)]
    return files, list(itertools.chain(*notes))


def expanded(path: Path, format: str | None = None) -> tuple[list[Path], list[str]]:
    """Return the files of a folder or a glob, in order of their names, and a note on any others."""
    others: list[Path] = []
    if path.is_dir():
        every = list(_walk(path, {path.resolve()}))
        others = [file for file in every if not _is_table(file, format)]
        found = _each_once(sorted(set(every) - set(others)), path)
    elif not os.path.lexists(path) and any(mark in str(path) for mark in "*?["):
        found = [Path(name) for name in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
    else:
        return [path], []
    if not found:
        raise InputError(f"{path}: there is no file of a known format there")
    _refuse_logs(found)
    names = listing(file.relative_to(path) for file in others)
    return found, [
        f"Passed over these files in {path}, whose format is not known: {names}."
    ] if others else []


def _walk(folder: Path, above: set[Path]) -> Iterator[Path]:
    """Yield all files that may hold data. Links are followed, but never round in a circle."""
    with Input(folder).blamed():
        paths = sorted(path for path in folder.iterdir() if not NOT_DATA.match(path.name))
    for path in paths:
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:
            yield from _walk(path, above | {path.resolve()})


def _each_once(files: Sequence[Path], folder: Path) -> list[Path]:
    """Of several ways to one file, keep that with no link, or else the first."""
    chosen: dict[Path, Path] = {}
    for file in files:
        if (
            target := file.resolve()
        ) not in chosen or target == folder.resolve() / file.relative_to(folder):
            chosen[target] = file
    return sorted(chosen.values())


def _is_table(file: Path, format: str | None) -> bool:
    suffix = suffix_of(file)[1:]
    if suffix in SUFFIXES or file.suffix.lower() == ".zip":
        return file.suffix.lower() != ".zip"  # which may be a copy of the others
    is_part = not suffix or bool(re.match(r"part[-_.]?\d", file.name))
    if is_part and format is None:
        raise InputError(
            f"{file}: it may hold some of the rows, but its suffix names no format; to read it, "
            "pass --format (format=), and to leave it out, name the other files with a glob"
        )
    return is_part


def _refuse_logs(files: Sequence[Path]) -> None:
    for folder in {folder for file in files for folder in file.absolute().parents}:
        for kind, log in TABLES_WITH_LOGS.items():
            if any(folder.glob(log)):
                raise InputError(
                    f"{folder}: it is {kind} table, whose folder also holds replaced files; load "
                    "it with that format's own library, and give gpuctx.Context the dataframe"
                )


def _root(path: Path) -> Path:
    """Return a folder itself, a file's folder, or that at which a glob starts."""
    return next((folder for folder in (path, *path.parents) if folder.is_dir()), path)


def _keys(folders: Sequence[str]) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {
        unquote(key): "" if value == NO_VALUE else unquote(value) for key, value in pairs if key
    }
