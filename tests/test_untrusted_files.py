"""Model files that point at what is not there, or have hostile text."""

import os
import traceback

import numpy as np
import pytest
from onnx import TensorProto

import tentacl as tc
from model_files import content
from onnx_models import ONE, graph_of, ints, model_of, sparse_constant
from samples import f32
from tentacl.graph import limits
from tflite_models import (
    tflite_operator,
)

NASTY = "[/bold]\x1b[2J\x9b\u202e\n"
Z = "Z" * len(NASTY.encode())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (graph_of("a = Neg(y) y = Neg(a)"), "cycle"),
        (sparse_constant([4], 4), "out of bounds"),
        (sparse_constant([4], -1), "indices of sparse tensor"),
        (graph_of("y = Gather(x, i)", i=np.array(7)), "out of"),
        (graph_of("y = Unsqueeze(x, a)", a=ints(0, 0)), "repeat"),
        (graph_of("y = Softmax<axis = [0]>(x)"), "must have the type INT"),
        (graph_of("s = SequenceConstruct(x) y = SequenceConstruct(s, s)"), "sequence of tensors"),
        (graph_of("y = ReverseSequence<time_axis = 0, batch_axis = -999999999>(x, x)"), "axis"),
        (tflite_operator("GATHER", ONE, np.int32([0, 7]), fed=0), "out of"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_nonsense_is_a_model_error(model, message):
    with pytest.raises(tc.ModelError, match=message):
        tc.load(content(model), "cpu")


def test_a_gather_checks_its_indices_when_it_runs():
    model = tc.load(content(graph_of("y = Gather(x, i)", i=ints(0, 7))), "cpu")
    with pytest.raises(IndexError):
        model(ONE)


def external(path, locations, count):
    model = graph_of("y = Add(x, w0)")
    for i, location in enumerate(locations):
        tensor = model.graph.initializer.add(
            name=f"w{i}", dims=[count], data_type=TensorProto.FLOAT
        )
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=location)
    path.write_bytes(content(model))
    return path


@pytest.mark.parametrize(
    "location",
    ["out/secret", "cycle", "pipe", "", "a\0b", "a" * 5000, NASTY],
    ids=lambda x: ascii(x[:12]),
)
def test_external_data_is_a_plain_file_in_the_folder(tmp_path, location):
    folder = tmp_path / "model"
    folder.mkdir()
    ONE.tofile(tmp_path / "secret")
    (folder / "out").symlink_to(tmp_path)
    (folder / "cycle").symlink_to("cycle")
    os.mkfifo(folder / "pipe")
    with pytest.raises(tc.ModelError, match="tensor 'w0'") as caught:
        tc.load(external(folder / "m.onnx", [location], 1))
    assert str(caught.value).isprintable()


def test_external_data_counts_once_however_often_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits.BUFFER_BYTES, "base", 0)
    np.ones(1000, "f").tofile(tmp_path / "w")
    assert tc.load(external(tmp_path / "m", ["w"] * 2, 1000), "cpu")(ONE).sum() == 2000
    with pytest.raises(tc.ModelError, match="external data"):
        tc.load(external(tmp_path / "m", ["./" * i + "w" for i in range(40)], 1000))


def with_text(model):
    """Each name that has a marker gets hostile text of the same length."""
    return content(model).replace(b"Z" * len(NASTY.encode()), NASTY.encode())


@pytest.mark.parametrize(
    "model",
    [
        graph_of(f"y = {Z}(x)"),
        graph_of(f"y = Neg({Z})"),
        graph_of(f'y = Einsum<equation = "{Z}">(x)'),
        graph_of(f'y = DepthToSpace<blocksize = 1, mode = "{Z}">(x)', "float[1, 1, 1, 1] x"),
        graph_of("y = Reshape(x, s)", f"float[{Z}] x", s=ints(-1, -1, 0, 0)),
        graph_of("y = Neg(x)", f"float[{Z}] x"),
        tflite_operator(Z, ONE),
    ],
    ids=range(7),
)
def test_no_error_has_control_codes(model):
    with pytest.raises((ValueError, tc.UnsupportedError)) as caught:
        tc.load(with_text(model), "cpu")(f32(2, 2))
    assert "".join(traceback.format_exception(caught.value)).replace("\n", "").isprintable()
    assert "\n" not in str(caught.value).split(":\n", 1)[-1]


def test_names_reach_no_report_and_no_kernel(backend):
    text = f"g (float[{Z}] {Z}x) => (float[{Z}] {Z}y) {{ {Z}h = Sin({Z}x) {Z}y = Add({Z}h, {Z}w) }}"
    model = tc.load(with_text(model_of(text, **{f"{Z}w": ONE})), backend)
    outputs = model.run({f"{NASTY}x": ONE * 0})
    assert outputs == {f"{NASTY}y": 1}
    assert repr((model, model.inputs, model.outputs)).isprintable()
    assert "bold" not in repr([model.plan(ONE), model.profile(ONE), model.verify(ONE)])
