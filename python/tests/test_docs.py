"""The examples in the docstrings and in the manual run."""

import doctest
import importlib
import re
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("Agg")

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text(encoding="utf-8")
]


MODULES = "_gaze _load _memory _native _regression _report _rls _trace dask sklearn"


@pytest.mark.parametrize("name", ["", *(f".{module}" for module in MODULES.split())])
def test_docstrings(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(importlib.import_module(f"leastwise{name}"))
    assert results.attempted > 0 and results.failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for example in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        exec(example, namespace)
    assert "lw" in namespace
