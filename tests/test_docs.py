"""The examples in docstrings, in the manual and in examples/ run."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tentacl as tc

ROOT = Path(__file__).parent.parent
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("name", tc.__all__)
def test_docstring(name):
    """Each function has an example. Those of classes and their methods run too."""
    subject = getattr(tc, name)
    members = vars(subject).values() if isinstance(subject, type) else ()
    texts = [subject.__doc__, *(x.__doc__ or "" for x in members if callable(x))]
    assert texts[0]
    runner, parser = doctest.DocTestRunner(), doctest.DocTestParser()
    for text in texts:
        runner.run(parser.get_doctest(text, {"tc": tc, "np": np}, name, None, 0))
    assert runner.failures == 0
    assert runner.tries > 0 or isinstance(subject, type)


@pytest.mark.opencl
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    source = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    assert subprocess.run([sys.executable, "-c", source]).returncode == 0


def test_the_table_of_operators_is_current():
    table = subprocess.check_output([sys.executable, ROOT / "scripts/operator_table.py"], text=True)
    assert table in (ROOT / "docs/operators.md").read_text()


@pytest.mark.opencl
def test_quickstart():
    output = subprocess.check_output([sys.executable, ROOT / "examples/quickstart.py"], text=True)
    assert all(device.name in output for device in tc.devices())
