"""The Python in the manual and the examples runs."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import pytest

import gpuctx as gx

ROOT = Path(__file__).parents[1]
SNIPPETS = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
]


@pytest.mark.parametrize("code", SNIPPETS)
def test_snippets(code, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert "assert" in code or "print" in code
    exec(code, {})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("titanic", "odds of survival by 5.72"),
        ("expert_network", "The probability of flu is 0.46"),
        ("simplification", "fahrenheit = 1.8·celsius + 32"),
        ("large_context", "IF flag3 = true AND flag8 = true THEN fault"),
        ("cpu_against_gpu", "for 1,000 classes"),
    ],
)
def test_examples(name, expected, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [name, "20000"])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize(
    "module",
    [
        ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for path in sorted((ROOT / "gpuctx").rglob("*.py"))
        if ">>> " in path.read_text("utf-8")
    ],
)
def test_docstrings(module):
    failed, attempted = doctest.testmod(importlib.import_module(module), extraglobs={"gx": gx})
    assert attempted and not failed


def test_links_lead_somewhere():
    for page in ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md"):
        for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in [title.lower().replace(" ", "-") for title in titles], (
                    page,
                    anchor,
                )
