"""The files that paths, folders and globs stand for, and the columns that their folders name."""

import glob
import itertools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from gpuctx.errors import InputError
from gpuctx.sources.formats import SUFFIXES
from gpuctx.sources.formats.inputs import Input

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def inputs_at(given: Sequence[Path]) -> list[Input]:
    """Return the files, each with its `key=value` folders below the one that holds all given."""
    files = [Input.of(path) for pattern in given for path in expanded(pattern)]
    roots = zip(*(_root(pattern).absolute().parts for pattern in given), strict=False)
    depth = len(list(itertools.takewhile(lambda alike: len(set(alike)) == 1, roots)))
    found = [_keys(file.path.absolute().parts[depth:-1]) for file in files]
    names = dict.fromkeys(name for keys in found for name in keys)
    return [
        replace(file, keys={name: keys.get(name, "") for name in names})
        for file, keys in zip(files, found, strict=True)
    ]


def expanded(path: Path) -> list[Path]:
    """Return the files of a folder or a glob, in order of their names."""
    if path.is_dir():
        found = [
            file
            for file in sorted(path.rglob("*"))
            if not any(part.startswith((".", "_", "~$")) for part in file.relative_to(path).parts)
            and Input(file).suffix[1:] in SUFFIXES
            and file.is_file()
        ]
    elif not os.path.lexists(path) and any(mark in str(path) for mark in "*?["):
        found = [Path(name) for name in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
    else:
        return [path]
    if not found:
        raise InputError(f"{path}: there is no file of a known format there")
    return found


def _root(path: Path) -> Path:
    """Return a folder itself, a file's folder, or that at which a glob starts."""
    return next((folder for folder in (path, *path.parents) if folder.is_dir()), path)


def _keys(folders: Sequence[str]) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {
        unquote(key): "" if value == NO_VALUE else unquote(value) for key, value in pairs if key
    }
