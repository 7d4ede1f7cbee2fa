"""The Python in the manual and the examples runs."""

import re
import runpy
from pathlib import Path

import pytest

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


def test_the_example(capsys):
    runpy.run_path(str(ROOT / "examples" / "titanic.py"))
    assert "odds of survival by 5.72" in capsys.readouterr().out
