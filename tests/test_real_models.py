"""Each model in the folder that TENTACL_TEST_MODELS names, against LiteRT or ONNX Runtime.

The folder may have an inputs.json: a list of {"file", "inputs": [{"name", "shape", "dtype"}]}, in
which an input may also have a "value". Images come from ../inputs/grace_hopper.bmp if it is there.
"""

import copy
import json
import os
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import tentacl as tc
from oracles import litert
from tentacl.importers import parse

FOLDER = os.environ.get("TENTACL_TEST_MODELS")
MODELS = (
    sorted(p for p in Path(FOLDER).iterdir() if p.suffix in (".onnx", ".tflite")) if FOLDER else []
)
STATEFUL_RUNS = 12
FLOAT_CLASSIFIERS = {"mobilenet_v1_025_224_f32", "tiny_resnet8_f32", "tiny_vww_f32"}
__test__ = bool(MODELS)  # Or pytest would report each test as skipped.
# Of the largest value, or of 1 if that is greater. float16 has three digits, and rounds each layer.
TOLERANCES = {"float32": 1e-4, "float64": 1e-4, "float16": 1e-2}
# What black and white are to the models that do not take -1 and 1.
PIXEL_RANGES = {
    **dict.fromkeys(["espcn", "selfie_segmentation", "tiny_vww"], (0, 1)),
    **dict.fromkeys(["squeezenet", "tiny_resnet8", "yunet"], (0, 255)),
}


def has_integer_activations(path):
    if path.suffix == ".onnx":
        return any("QuantizeLinear" in op or "QLinear" in op for op in parse(path).operators())
    graph = litert.schema.ModelT.InitFromPackedBuf(path.read_bytes()).subgraphs[0]
    results = [graph.tensors[i].quantization for op in graph.operators for i in op.outputs]
    return any(each and each.scale is not None and len(each.scale) for each in results)


def pytest_generate_tests(metafunc):
    name, paths = "path", MODELS
    if "classifier" in metafunc.fixturenames:
        name, paths = "classifier", [p for p in MODELS if p.stem in FLOAT_CLASSIFIERS]
    elif name not in metafunc.fixturenames:
        name = "quantized_tflite"
        paths = [p for p in MODELS if p.suffix == ".tflite" and has_integer_activations(p)]
    metafunc.parametrize(name, paths, ids=[path.name for path in paths])


def described_inputs(path, model):
    listing = path.with_name("inputs.json")
    for entry in json.loads(listing.read_text()) if listing.exists() else ():
        if entry["file"] == path.name:
            return entry["inputs"]
    return [
        {
            "name": name,
            "dtype": dtype,
            "shape": [n or (32 if i else 1) for i, n in enumerate(shape)],
        }
        for name, shape, dtype in model.inputs
    ]


def photo(path, shape, dtype):
    """None unless there is one, and the shape is that of a colour image."""
    file = path.parent.parent / "inputs" / "grace_hopper.bmp"
    if len(shape) != 4 or 3 not in (shape[1], shape[3]) or not file.exists():
        return None
    height, width = shape[1:3] if shape[3] == 3 else shape[2:]
    with Image.open(file) as image:
        pixels = np.asarray(image.convert("RGB").resize((width, height)), "float32")
    ranges = (pair for prefix, pair in PIXEL_RANGES.items() if path.name.startswith(prefix))
    low, high = {"uint8": (0, 255), "int8": (-128, 127)}.get(dtype.name) or next(ranges, (-1, 1))
    pixels = pixels * ((high - low) / 255) + low
    return np.broadcast_to(pixels if shape[3] == 3 else pixels.transpose(2, 0, 1), shape)


def example(path, described, rng):
    shape, dtype = described["shape"], np.dtype(described["dtype"])
    if "value" in described:
        values = np.full(shape, described["value"])
    elif (values := photo(path, shape, dtype)) is None:
        # Wide integers are ids or masks, for which only 0 and 1 are sure to be valid.
        low, high = {"int8": (-128, 128), "uint8": (0, 256)}.get(dtype.name, (0, 2))
        values = rng.uniform(-1, 1, shape) if dtype.kind == "f" else rng.integers(low, high, shape)
    return np.array(values, dtype, order="C")


def oracles(path):
    """Functions from inputs by name to a list of outputs: plain kernels, and optimised ones."""
    found = []
    if path.suffix == ".onnx":
        for level in ("ORT_DISABLE_ALL", "ORT_ENABLE_ALL"):
            options = onnxruntime.SessionOptions()
            options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
            options.log_severity_level, options.intra_op_num_threads = 3, 1
            session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            found.append(lambda inputs, session=session: session.run(None, inputs))
        return found
    with suppress(RuntimeError):  # Only the default delegate has some custom operators.
        found.append(litert.interpreter_of(path.read_bytes()))
    found.append(litert.interpreter_of(path.read_bytes(), "AUTO"))
    return [lambda inputs, it=it: litert.invoke(it, in_order(it, inputs)) for it in found]


def in_order(interpreter, inputs):
    return [inputs[each["name"]] for each in interpreter.get_input_details()]


def distance(a, b):
    assert (a.shape, a.dtype) == (b.shape, b.dtype)
    return np.abs(a.astype("float64") - b).max(initial=0)


def allowance(expected, is_quantized):
    """The gap between the oracles, and on top of it one step, or a float's tolerance."""
    gap = max((distance(*pair) for pair in combinations(expected, 2)), default=0)
    largest = float(np.abs(expected[0].astype("float64")).max(initial=1))
    if expected[0].dtype.kind != "f":
        return gap + is_quantized
    return gap + largest * (1 / 255 if is_quantized else TOLERANCES[expected[0].dtype.name])


@pytest.mark.slow
def test_model(backend, rng, path):
    model, references = tc.load(path, backend), oracles(path)
    described, is_quantized = described_inputs(path, model), has_integer_activations(path)
    inputs = first = {each["name"]: example(path, each, rng) for each in described}
    first_results = results = list(model.run(inputs).values())
    # A state may also be explicit: an input after the first, which the same output updates.
    pairs = list(enumerate(zip(inputs.items(), results, strict=False)))[1:]
    fed_back = {name: i for i, ((name, x), y) in pairs if (x.shape, x.dtype) == (y.shape, y.dtype)}
    for _ in range(STATEFUL_RUNS if model._initial_states or fed_back else 1):
        expected = [reference(inputs) for reference in references]
        for port, result, *wanted in zip(model.outputs, results, *expected, strict=True):
            error = min(distance(result, each) for each in wanted)
            assert error <= allowance(wanted, is_quantized), port.name
        inputs = {each["name"]: example(path, each, rng) for each in described}
        inputs |= {name: results[i] for name, i in fed_back.items()}
        results = list(model.run(inputs).values())
    model.reset()
    for again, result in zip(model.run(first).values(), first_results, strict=True):
        np.testing.assert_array_equal(again, result)


@pytest.mark.slow
def test_float16_finds_the_same_class(backend, rng, classifier):
    full, half = (tc.load(classifier, backend, precision=each) for each in ("float32", "float16"))
    (described,) = described_inputs(classifier, full)
    x = example(classifier, described, rng)
    assert half(x).argmax() == full(x).argmax()


def with_operators_apart(content):
    """A model whose outputs are all quantised results, and whose inputs are all their operands.

    Returns it, and for each input and each output the tensor of the original that it stands for.
    """
    model = litert.schema.ModelT.InitFromPackedBuf(content)
    graph, stand_ins = model.subgraphs[0], {}
    computed = {*graph.inputs, *(i for operator in graph.operators for i in operator.outputs)}

    def stand_in(index):
        if index in computed and index not in stand_ins:
            stand_ins[index] = len(graph.tensors)
            graph.tensors.append(copy.copy(graph.tensors[index]))
        return stand_ins.get(index, index)

    types = litert.schema.TensorType
    graph.operators = [
        operator
        for operator in graph.operators
        if {graph.tensors[i].type for i in operator.outputs}
        & {types.INT8, types.UINT8, types.INT16}
        and all(graph.tensors[i].type != types.RESOURCE for i in operator.inputs if i >= 0)
    ]
    for operator in graph.operators:
        operator.inputs = list(map(stand_in, operator.inputs))
    for tensor in graph.tensors:
        tensor.shapeSignature = None
    graph.inputs, model.signatureDefs = list(stand_ins.values()), None
    graph.outputs = [i for operator in graph.operators for i in operator.outputs]
    return litert.packed(model), list(stand_ins), graph.outputs


@pytest.mark.slow
def test_each_quantized_operator_is_within_one_step(backend, rng, quantized_tflite):
    """Steps add up over a network, so here each operator gets the operands that LiteRT's had."""
    content = quantized_tflite.read_bytes()
    oracle = litert.interpreter_of(content, experimental_preserve_all_tensors=True)
    described = described_inputs(quantized_tflite, parse(content))
    inputs = {each["name"]: example(quantized_tflite, each, rng) for each in described}
    litert.invoke(oracle, in_order(oracle, inputs))
    apart, operands, outputs = with_operators_apart(content)
    model = tc.load(apart, backend)
    given = {
        port.name: oracle.get_tensor(i) for port, i in zip(model.inputs, operands, strict=True)
    }
    errors = {
        name: distance(result, oracle.get_tensor(index))
        for (name, result), index in zip(model.run(given).items(), outputs, strict=True)
    }
    assert {name: error for name, error in errors.items() if error > 1} == {}
