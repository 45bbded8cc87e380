"""The examples in docstrings, in the manual and in examples/ run."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tentacl as tc
from onnx_models import model_of
from oracles.litert import one_operator, packed
from tentacl.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("name", tc.__all__)
def test_docstring(name):
    """Each function has an example. Those of classes and their members run too."""
    subject = getattr(tc, name)
    members = vars(subject).values() if isinstance(subject, type) else ()
    texts = [
        subject.__doc__,
        *(x.__doc__ or "" for x in members if callable(x) or isinstance(x, property)),
    ]
    assert texts[0]
    runner, parser = doctest.DocTestRunner(), doctest.DocTestParser()
    for text in texts:
        runner.run(parser.get_doctest(text, {"tc": tc, "np": np}, name, None, 0))
    assert runner.failures == 0
    assert runner.tries > 0 or isinstance(subject, type)


@pytest.mark.parametrize("name", ["inputs", "outputs"])
def test_the_ports_of_a_model_have_examples(name):
    assert doctest.DocTestParser().get_examples(getattr(tc.Model, name).__doc__)


@pytest.fixture
def named_files(tmp_path, monkeypatch):
    """Small stand-ins for the files that the manual names, in the current folder."""
    monkeypatch.chdir(tmp_path)
    ids = "int64[batch, sequence_length]"
    for name, text in {
        "model.onnx": f"g ({ids} ids, {ids} mask) => ({ids} y) {{ y = Mul(ids, mask) }}",
        "mobilenet.onnx": "g (float[1, 3, 224, 224] x) => (float[1, 3, 224, 224] y) { y = Neg(x) }",
    }.items():
        Path(name).write_bytes(model_of(text).SerializeToString())
    image, axes = np.zeros((1, 4, 4, 3), "float32"), np.int32([1, 2])
    graph = one_operator("MEAN", [image, axes], [image[:, 0, 0]])
    Path("model.tflite").write_bytes(packed(graph.model))
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    Image.new("RGB", (8, 8), "blue").save("photo.jpg")
    np.save("ids.npy", [[1, 2, 3]])


@pytest.mark.usefixtures("named_files")
def test_the_commands_in_the_manual(opencl, monkeypatch, capsys):
    monkeypatch.setenv("TENTACL_DEVICE", opencl)
    pages = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    shell = "".join(re.findall(r"```sh(.*?)```", pages, re.DOTALL))
    lines = re.findall(r"^tentacl ([^#\n]*)", shell, re.MULTILINE)
    assert len(lines) > 5
    for line in lines:
        assert main(line.replace("gpu", opencl).split()) == 0, capsys.readouterr().err


@pytest.mark.opencl
@pytest.mark.usefixtures("named_files")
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
