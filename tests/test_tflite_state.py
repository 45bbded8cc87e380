"""TFLite models with state or with subgraphs, against LiteRT over several runs."""

import numpy as np
import pytest

import tentacl as tc
from cases.recurrent import lstm_weights, quantized_lstm_weights
from checks import assert_agrees
from oracles import litert
from oracles.litert import Subgraph, record
from tflite_models import COUNT, FLAG, X, accumulate, apply, counting_loop, handle, initialize


def check_runs(graph, runs, device="cpu", steps=0):
    """Compares each run's outputs, and then the first's again after a reset. Returns the model."""
    content = litert.packed(graph.model)
    model, oracle = tc.load(content, device), litert.interpreter_of(content)
    expected = [litert.invoke(oracle, inputs) for inputs in runs]
    for n, inputs in enumerate([*runs, runs[0]]):
        if n == len(runs):
            model.reset()
        results = model.run({port.name: x for port, x in zip(model.inputs, inputs, strict=True)})
        for result, wanted in zip(results.values(), expected[n % len(runs)], strict=True):
            if steps:
                assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
                assert np.abs(result.astype(int) - wanted).max() <= steps
            else:
                assert_agrees(result, wanted)
    return model


def signals(rng, shape):
    return [[rng.uniform(-1, 1, shape).astype("float32")] for _ in range(3)]


OPTIONS = [(), ("cifg", "peephole"), ("norm", "projection")]
CLIPS = {"cell_clip": 0.6, "projection_clip": 0.3}


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("form", ["batch major", "time major", "one step"])
def test_lstm(form, options, rng):
    x = np.zeros((2, 4, 5), "float32")
    operator = litert.lstm_operator(x, lstm_weights(rng, 5, 8, options), **CLIPS)
    if form == "time major":
        operator["inputs"][0], operator["options"].timeMajor = x.swapaxes(0, 1), True
    if form == "one step":
        clipped = record("LSTMOptions", fusedActivationFunction=3, cellClip=0.6, projClip=0.3)
        operator |= {"name": "LSTM", "options": clipped}
        operator["inputs"][0] = x[:, 0]
    check_runs(litert.one_operator(**operator), signals(rng, operator["inputs"][0].shape))


@pytest.mark.parametrize("options", [(), ("cifg",), ("norm", "projection")])
def test_integer_lstm(options, rng):
    x = tc.QTensor(np.zeros((2, 4, 5), "int8"), 1 / 100, -9)
    weights = quantized_lstm_weights(lstm_weights(rng, 5, 20, options), x.scale, 1 / 128)
    scales = {"out_quant": (1 / 100, 5), "gate_scales": [2**-11] * 4}
    if "projection" in options:
        scales["hidden_quant"] = (1 / 128, 0)
    graph = litert.one_operator(**litert.lstm_operator(x, weights, **scales))
    check_runs(graph, [[rng.integers(-99, 99, x.shape, "int8")] for _ in range(3)], steps=1)


def test_an_lstm_with_int8_weights_is_the_float_one_on_their_real_values(rng):
    x = np.zeros((2, 4, 5), "float32")
    operator = litert.lstm_operator(x, lstm_weights(rng, 5, 8, ["peephole"]))
    inputs = operator["inputs"]
    inputs[1:12] = [tc.quantize(w, 1 / 128, device="cpu") for w in inputs[1:12]]
    model = tc.load(litert.packed(litert.one_operator(**operator).model), "cpu")
    inputs[1:12] = [tc.dequantize(w, device="cpu") for w in inputs[1:12]]
    oracle = litert.interpreter_of(litert.packed(litert.one_operator(**operator).model))
    for run in signals(rng, x.shape):
        assert_agrees(model(*run), litert.invoke(oracle, run)[0])


@pytest.mark.parametrize("is_quantized", [False, True])
def test_basic_lstm(is_quantized, rng):
    runs = signals(rng, (2, 5))
    x, (h, c) = runs[0][0], np.zeros((2, 2, 4), "float32")
    matrix, bias = (rng.uniform(-0.6, 0.6, shape).astype("float32") for shape in ((16, 9), 16))
    if is_quantized:
        x, h = (tc.quantize(each, 1 / 128, 128, "uint8") for each in (x, h))
        runs = [[tc.quantize(each, 1 / 128, 128, "uint8").values] for (each,) in runs]
        c, matrix = tc.quantize(c, 2**-11, 0, "int16"), tc.quantize(matrix, 1 / 200, 125, "uint8")
        bias = tc.QTensor((bias * 200 * 128).astype("int32"), 1 / 200 / 128)
    options = record("LSTMOptions", fusedActivationFunction=4, kernelType=1)
    graph = litert.one_operator("LSTM", [x, h, matrix, bias, c], [h, c, x, c], options, (1, 4))
    check_runs(graph.finish(graph.record.outputs[0]), runs, steps=is_quantized)


def test_resource_variables(backend, rng):
    graph = Subgraph()
    initialize(graph, total=X + 5, weight=X + 2)
    weight = apply(graph, "READ_VARIABLE", handle(graph, "weight"))
    before = apply(graph, "READ_VARIABLE", handle(graph))
    accumulate(graph, handle(graph), apply(graph, "MUL", graph.input(X), weight))
    graph.finish(before, apply(graph, "READ_VARIABLE", handle(graph)))
    model = check_runs(graph, signals(rng, 3), backend)
    assert len(model._initial_states) == 1  # A variable that never changes is a constant.


def test_a_variable_grows_along_a_dynamic_size(rng):
    graph = Subgraph()
    initialize(graph, total=X)
    past = apply(graph, "READ_VARIABLE", handle(graph))
    joined = apply(graph, "CONCATENATION", past, graph.input(X))
    graph.operator("ASSIGN_VARIABLE", [handle(graph), joined], [])
    with pytest.raises(tc.UnsupportedError, match="only the sizes that are dynamic"):
        tc.load(litert.packed(graph.finish(joined).model))
    graph.record.tensors[past].shapeSignature = [-1]
    model = tc.load(litert.packed(graph.model), "cpu")
    model(X + 1)
    assert_agrees(model(X + 2), np.concatenate([X, X + 1, X + 2]))


def test_a_variable_with_no_value_is_refused():
    graph = Subgraph()
    graph.finish(accumulate(graph, handle(graph), graph.input(X)))
    with pytest.raises(tc.UnsupportedError, match=r"READ_VARIABLE \(1 node\): .* assigned before"):
        tc.load(litert.packed(graph.model))


def choose(graph, condition, inputs, first, second):
    options = record("IfOptions", thenSubgraphIndex=first.index, elseSubgraphIndex=second.index)
    return apply(graph, "IF", condition, *inputs, options=options)


def condition_from(graph, source, x):
    if source == "data":
        total = apply(graph, "SUM", x, graph.constant(COUNT), options=record("ReducerOptions"))
        return apply(graph, "GREATER", total, graph.constant(np.float32(0)), like=FLAG)
    return graph.input(FLAG) if source == "input" else graph.constant(FLAG)


def runs_for(source):
    return [[X + n, np.asarray(n > 0)][: 1 + (source == "input")] for n in (1, -2, 3, -4)]


@pytest.mark.parametrize("source", ["data", "input", "constant"])
def test_if_with_a_variable_that_one_side_changes(source, backend):
    graph = Subgraph()
    initialize(graph, total=X + 5)
    first, second = Subgraph(graph.model), Subgraph(graph.model)
    first.finish(apply(first, "NEG", accumulate(first, handle(first), first.input(X))))
    second.finish(apply(second, "SQUARE", second.input(X)))
    x = graph.input(X)
    y = choose(graph, condition_from(graph, source, x), [x], first, second)
    check_runs(
        graph.finish(y, apply(graph, "READ_VARIABLE", handle(graph))), runs_for(source), backend
    )


@pytest.mark.parametrize("trips", [None, 5, 600])
def test_while_with_a_variable_passed_in(trips):
    def step(body, count, x, variable):
        return apply(body, "COS", accumulate(body, variable, x)), variable

    graph = Subgraph()
    initialize(graph, total=X + 5)
    x = graph.input(X)
    limit = graph.input(COUNT) if trips is None else graph.constant(np.int32(trips))
    count, _, y, _ = counting_loop(graph, limit, [x, handle(graph)], [X, "RESOURCE"], step)
    graph.finish(count, apply(graph, "ADD", y, apply(graph, "READ_VARIABLE", handle(graph))))
    check_runs(graph, [[X + n, np.asarray(n, "int32")][: 1 + (trips is None)] for n in (2, 0, 3)])


def test_while_slices_by_its_count_and_grows_its_result(backend):
    def step(body, count, x, found):
        begin = apply(body, "RESHAPE", count, body.constant(np.int32([1])), like=COUNT[None])
        item = apply(body, "SLICE", x, begin, body.constant(np.int32([1])), like=X[:1])
        return x, apply(body, "CONCATENATION", item, found)

    graph = Subgraph()
    x, limit = graph.input(X), graph.input(COUNT)
    graph.finish(counting_loop(graph, limit, [x, x], [X, X], step)[-1])
    runs = [[np.float32([4, 5, 6]), np.asarray(n, "int32")] for n in (2, 0, 3)]
    check_runs(graph, runs, backend)


def test_a_composite_runs_its_decomposition(rng):
    graph = Subgraph()
    inner = Subgraph(graph.model)
    x = inner.input(X)
    inner.finish(apply(inner, "MUL", x, apply(inner, "LOGISTIC", x)))
    options = record(
        "StableHLOCompositeOptions",
        name="test.silu",
        decompositionSubgraphIndex=inner.index,
        compositeAttributes=[0, 0, 1],
        version=1,
    )
    graph.finish(apply(graph, "STABLEHLO_COMPOSITE", graph.input(X), options=options))
    check_runs(graph, signals(rng, 3))
