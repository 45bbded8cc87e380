"""Models that are copied, or sent to another process."""

import copy
import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import cloudpickle
import numpy as np
import onnx
import pytest

import tentacl as tc
from checks import assert_agrees
from model_files import content
from onnx_models import (
    ONE,
    graph_of,
    model_of,
    nested_loops,
)
from oracles.litert import Subgraph
from processes import run
from resnet import resnet50
from samples import f32
from tentacl.graph import limits, pickling
from tentacl.importers.model import VaryingModel
from tflite_models import (
    COUNT,
    X,
    accumulate,
    apply,
    handle,
    initialize,
    with_signatures,
)


def sent(model, protocol=None):
    return pickle.loads(pickle.dumps(model, protocol))


def assert_same(model, twin, *inputs):
    assert (twin.inputs, twin.outputs) == (model.inputs, model.outputs)
    np.testing.assert_equal(twin(*inputs), model(*inputs))


def history(device="cpu"):
    """Returns all that it has been given, doubled."""
    net = tc.Network()
    past = net.state(np.zeros(0, "float32"), (None,))
    net.update(past, joined := tc.concatenate([past, net.input("x", (None,))]))
    net.output("y", joined * 2)
    return net.compile(device)


@tc.compile(device="cpu")
def decorated(x, by=1, *, times=2):
    return {"y": tc.relu(x - by) * times}


class Layer:
    def __init__(self, weight):
        self.weight, self.model = weight, tc.compile(self.plain, "cpu")

    def plain(self, x):
        return x * self.weight

    @tc.compile(device="cpu")
    def method(self, x):
        return x + self.weight


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_a_network_keeps_its_fusions_layouts_and_dynamic_sizes(precision):
    net = tc.Network()
    x = net.input("x", ("batch", 3, None, None))
    net.output("y", resnet50(4)(x) / x.shape[0])
    model = net.compile("cpu", precision)
    twin = sent(model)
    for shape in [(1, 3, 32, 32), (2, 3, 17, 40)]:
        assert_same(model, twin, f32(*shape))
        assert twin.plan(f32(*shape)).steps == model.plan(f32(*shape)).steps
    with pytest.raises(ValueError, match=r"takes 'x': float32 \(batch, 3, None, None\)"):
        twin(f32(2))


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_quantized_outputs(protocol):
    net, weight = tc.Network(), tc.quantize(f32(3, 4), 0.02, device="cpu")
    x = tc.QTensor(net.input("x", (None, 4), "int8"), 0.1, 2)
    net.output("y", tc.linear(x, weight, out_quant=(0.05, -3)))
    model, given = net.compile("cpu"), np.arange(8, dtype="int8").reshape(2, 4)
    result = sent(model, protocol)(given)
    assert isinstance(result, tc.QTensor)
    np.testing.assert_equal(vars(result), vars(model(given)))


def test_a_long_chain_of_sizes():
    net = tc.Network()
    x = net.input("x", (None,))
    size = x.shape[0]
    for _ in range(3000):
        size = (size + 1) % 7
    net.output("y", x + size)
    assert sent(net.compile("cpu"))(np.zeros(2, "f")).tolist() == [3002 % 7] * 2


@pytest.mark.parametrize("duplicate", [sent, copy.copy, copy.deepcopy])
def test_a_copy_goes_on_from_the_state_and_then_has_its_own(duplicate, backend):
    model = history(backend)
    assert duplicate(model)([9]).tolist() == [18]
    model([1])
    twin = duplicate(duplicate(model))
    assert twin([2]).tolist() == [2, 4]
    assert model([3]).tolist() == [2, 6]
    assert twin.clone()([4]).tolist() == [8]
    twin.reset()
    assert twin([5]).tolist() == [10]


@pytest.mark.parametrize("duplicate", [tc.Model.clone, copy.copy, copy.deepcopy])
def test_copies_in_one_process_share_their_weights(duplicate):
    weight, x = f32(256, 256), f32(8, 256)
    loaded = tc.load(content(graph_of("y = MatMul(x, w)", "float[n, 256] x", w=weight)), "cpu")
    for model in (loaded, tc.compile(lambda x: x @ weight, "cpu")):
        expected, held = model(x), tc.memory_stats("cpu").live_bytes
        twin = duplicate(model)
        assert_agrees(twin(x), expected)
        assert twin._executable is model._executable
        assert tc.memory_stats("cpu").live_bytes <= held


def test_views_of_a_weight_are_sent_once_and_a_broadcast_is_not_filled():
    weight, table, net = f32(300, 300), f32(300, 1000), tc.Network()
    x, tied = net.input("x", (None, 300)), net.constant(weight, copy=False)
    ones = net.constant(np.float32(1)).broadcast_to((300, 300))
    column = net.constant(table[::-1, 7], copy=False)
    net.output("y", tc.softmax(x @ tied) @ tied.T @ ones + column)
    model = net.compile("cpu")
    assert weight.nbytes < len(pickle.dumps(model)) < 1.03 * weight.nbytes
    assert_agrees(sent(model)(weight[:2]), model(weight[:2]))


def test_protocol_5_copies_no_weight_and_takes_buffers_at_any_address():
    weight, buffers = f32(1024, 1024), []
    model = tc.load(content(graph_of("y = MatMul(x, w)", "float[1024] x", w=weight)), "cpu")
    sent(history())  # For the imports.
    tracemalloc.start()
    data = pickle.dumps(model, 5, buffer_callback=buffers.append)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weight.nbytes / 10
    odd = [memoryview(b" " + each.raw())[1:] for each in buffers]
    assert_same(model, pickle.loads(data, buffers=odd), weight[0])


def test_a_device_is_chosen_again_as_it_was_asked_for(opencl, monkeypatch):
    def device_of(data):
        return pickle.loads(data)._executable.devices

    default, auto, named = (pickle.dumps(history(x)) for x in (None, "auto", ["cpu"]))
    monkeypatch.setenv("TENTACL_DEVICE", opencl)
    assert [device_of(x) for x in (default, auto, named)] == [[opencl], None, ["cpu"]]
    code = f"""
        import pickle
        print(pickle.loads({auto})([1]))
        try:
            pickle.loads({pickle.dumps(history(opencl))})
        except tc.DeviceError:
            print("no such device")
    """
    assert run(code, TENTACL_OPENCL_LIBRARY="none").splitlines() == ["[2.]", "no such device"]


def test_another_version_is_refused(monkeypatch):
    pickles, version = [pickle.dumps(x) for x in (history(), decorated)], tc.__version__
    monkeypatch.setattr(pickling, "__version__", "99")
    for data in pickles:
        with pytest.raises(pickle.UnpicklingError, match=f"by tentacl {version}, but this is 99"):
            pickle.loads(data)


@pytest.mark.parametrize("module", [pickle, cloudpickle])
def test_decorated_functions_and_methods(module):
    x = np.float32([1, 5])
    for model in (decorated, decorated.clone(), sent(decorated)):
        assert pickle.loads(module.dumps(model))(x)["y"].tolist() == [0, 8]
    layer = pickle.loads(module.dumps(Layer(x)))
    assert layer.model(x).tolist() == [1, 25]
    assert pickle.loads(module.dumps(layer.method))(x).tolist() == [2, 10]


def test_a_deep_copy_of_an_object_has_a_model_of_its_own_method():
    layer = Layer(np.float32([2]))
    layer.model(ONE)
    twin = copy.deepcopy(layer)
    twin.weight += 1
    assert (layer.model(ONE), twin.model(ONE)) == (2, 3)


def test_a_closure_is_traced_again_with_its_arrays_as_they_were_when_it_was_pickled():
    weight = np.ones(10_000, "float32")
    model = tc.compile(lambda x: x * weight, "cpu")
    model(ONE)
    weight += 1
    data = cloudpickle.dumps(model)
    weight += 1
    assert len(data) < 1.1 * weight.nbytes
    assert (model(ONE)[0], pickle.loads(data)(ONE)[0]) == (1, 2)
    with pytest.raises((pickle.PicklingError, AttributeError), match="lambda"):
        pickle.dumps(model)


def test_cloudpickle_sends_a_scripts_decorated_function_by_value():
    code = """
        import cloudpickle
        weight = np.float32([3])

        @tc.compile(device="cpu")
        def scaled(x):
            return x * weight

        print(cloudpickle.dumps(scaled).hex())
    """
    assert pickle.loads(bytes.fromhex(run(code)))(ONE) == 3


@pytest.mark.parametrize("rows", ["2", "n"])
def test_a_loaded_model_needs_neither_its_file_nor_its_external_data(rows, tmp_path):
    weight = f32(100, 300)
    text = (
        f"g (float[{rows}, 100] x, float[{rows}, 1] b) => (y) {{ h = MatMul(x, w) y = Add(h, b) }}"
    )
    onnx.save(model_of(text, w=weight), tmp_path / "m.onnx", save_as_external_data=True)
    model = tc.load(tmp_path / "m.onnx", "cpu")
    assert isinstance(model, VaryingModel) == (rows == "n")
    assert len([path.unlink() for path in tmp_path.iterdir()]) == 2
    assert_same(model, sent(model), f32(2, 100), f32(2, 1))
    assert len(pickle.dumps(model)) < 1.05 * weight.nbytes


def test_a_users_operator_has_to_be_registered_first():
    net, square = tc.Network(), tc.register_operator("pickled square", np.square)
    net.output("y", square(net.input("x", (1,))) + 1)
    model = net.compile("cpu")
    code = f"""
        import pickle
        try:
            pickle.loads({pickle.dumps(model)})
        except tc.UnsupportedError as error:
            print(error)
        print(pickle.loads({pickle.dumps((square, model))})[1]([3]))
    """
    refusal, result = run(code).splitlines()
    assert "'pickled square' has been registered in this process" in refusal
    assert result == "[10.]"


def test_a_signature():
    data = content(with_signatures())
    for name in tc.importers.tflite.parsing.parse(data).signatures:
        model = tc.load(data, "cpu", signature=name)
        inputs = [np.full(port.shape, i + 1, port.dtype) for i, port in enumerate(model.inputs)]
        assert_same(model, sent(model), *inputs)


def test_control_flow_and_its_limits(monkeypatch):
    text = """g (float[n] x) => (y) { s = ReduceSum<keepdims = 0>(x) c = Cast<to = 9>(s)
        y = If(c) <then_branch = a () => (p) { h = Neg(w) p = Mul(h, s) },
                   else_branch = b () => (q) { q = Add(x, x) }> }"""
    model = tc.load(content(model_of(text, w=f32(50_000))), "cpu")
    for x in (ONE, np.float32([1, -1])):
        assert_same(model, sent(model), x)
    assert len(pickle.dumps(model)) < 1.05 * 200_000
    monkeypatch.setattr(limits.TRIPS, "base", 100)
    loop = sent(tc.load(content(nested_loops(1, 1 << 62, "Equal(v{d}, v{d})")), "cpu"))
    assert np.isnan(loop(ONE * np.nan))
    with pytest.raises(tc.ModelError, match="loop trips"):
        loop(ONE)


@pytest.mark.parametrize("inputs_decide", [False, True])
def test_a_files_variables_go_on(inputs_decide):
    graph = Subgraph()
    initialize(graph, total=X)
    total, axis = accumulate(graph, handle(graph), graph.input(X)), graph.input(COUNT)
    if inputs_decide:
        total = apply(graph, "EXPAND_DIMS", total, axis, like=X[None])
    model = tc.load(content(graph.finish(total)), "cpu")
    assert isinstance(model, VaryingModel) == inputs_decide
    model(X + 1, 0)
    twin = sent(sent(model))
    assert twin(X + 2, 1).ravel().tolist() == [3] * 3
    twin.reset()
    assert twin(X + 2, 0).ravel().tolist() == [2] * 3


def test_models_run_in_a_spawned_process(backend):
    stateful, x = history(backend), np.float32([1, 5])
    stateful([3])
    loaded = tc.load(content(graph_of("y = Add(x, w)", "float[n] x", w=ONE)), "cpu")
    models = [stateful, loaded, tc.compile(partial(tc.multiply, b=x), "cpu"), decorated]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        results = [pool.submit(model, x).result() for model in models]
    np.testing.assert_equal(results, [[6, 2, 10], [2, 6], [1, 25], {"y": [0, 8]}])
