"""Data flows one way through the packages, and only the lowest know of CuPy and Numba."""

import ast
from pathlib import Path

import gpuctx

ROOT = Path(gpuctx.__file__).parent
LAYERS = (
    "version errors limits defaults names runtime kernels results values encoding sources context "
    "summaries selection conditions bayes networks prediction roughsets linear analysis plot "
    "report sklearn benchmark __init__ cli __main__"
).split()


def imports():
    for path in ROOT.rglob("*.py"):
        layer = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((layer, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((layer, [*node.module.split("."), alias.name]) for alias in node.names)


def test_a_package_imports_only_from_those_before_it():
    pairs = {(layer, [*name, "__init__"][1]) for layer, name in imports() if name[0] == "gpuctx"}
    assert [pair for pair in pairs if LAYERS.index(pair[1]) > LAYERS.index(pair[0])] == []


def test_compilers_stay_in_the_kernels():
    users = {layer for layer, name in imports() if name[0] in ("cupy", "cupyx", "numba")}
    assert users == {"runtime", "kernels"}
