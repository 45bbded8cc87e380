"""Network, compile and Model, as a caller meets them."""

import gc
import json
import weakref
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import tentacl as tc
from checks import assert_agrees
from tentacl._core import native
from tentacl.graph import stage


def network(function, device="cpu", **shapes):
    net = tc.Network()
    results = function(*[net.input(name, shape) for name, shape in shapes.items()])
    for i, result in enumerate(results if isinstance(results, tuple) else [results]):
        net.output(f"y{i}", result)
    return net.compile(device=device)


def ramp(*shape):
    return np.arange(np.prod(shape), dtype="float32").reshape(shape)


def test_inputs_and_outputs_go_by_position_or_by_name(backend):
    model = network(lambda a, b: (a - b, a.T), backend, a=(None, 3), b=(3,))
    assert model.inputs == [("a", (None, 3), "float32"), ("b", (3,), "float32")]
    assert [(y.name, y.shape) for y in model.outputs] == [("y0", (None, 3)), ("y1", (3, None))]
    a, b = ramp(2, 3), ramp(3)
    assert_agrees(model(a, b), (a - b, a.T))
    assert_agrees(model(b=b, a=a), (a - b, a.T))
    named = model.run({"b": b, "a": a})
    assert list(named) == ["y0", "y1"]
    assert_agrees(named["y0"], a - b)


def test_tensors_in_give_tensors_out(backend, opencl):
    model, x = network(tc.relu, backend, x=(4,)), ramp(4) - 2
    for device in ("cpu", opencl):
        result = model(tc.asarray(x, device=device))
        assert result.device == backend
        assert_agrees(result.numpy(), np.maximum(x, 0))
    assert type(model(x)) is np.ndarray
    assert network(tc.relu, "auto", x=(4,))(tc.asarray(x, device=opencl)).device == opencl


def test_any_storage_of_an_input_gives_the_same_result(backend):
    model, x = network(lambda x: tc.cumsum(x, 0), backend, x=(None, None)), ramp(4, 6)
    unaligned = np.frombuffer(b"." + x.tobytes(), "float32", offset=1).reshape(4, 6)
    others = [x.astype("float64"), x.astype(">f4"), x.astype(">f8"), unaligned, x.tolist()]
    for given in [x.T, x[::-1], x[:, ::2], np.broadcast_to(x[0], (4, 6)), x[:0], *others]:
        assert_agrees(model(given), np.cumsum(given, 0, "float32"))


def test_a_wrong_input_lists_what_the_model_takes():
    model = network(tc.add, a=("n", 3), b=("n", 3))
    x, listing = ramp(2, 3), r"the model takes 'a': float32 \(n, 3\), 'b': float32 \(n, 3\)"
    for call, error, problem in [
        (lambda: model(x), ValueError, "'b' is missing"),
        (lambda: model(x, x, x), TypeError, "got 3 inputs"),
        (lambda: model(x, a=x), ValueError, "'a' is given twice"),
        (lambda: model.run({"a": x, "c": x}), ValueError, "'c' is unknown"),
        (lambda: model(x, x.T), ValueError, r"'b' has shape \(3, 2\)"),
        (lambda: model(x, x[:1]), ValueError, r"'b' has shape \(1, 3\)"),
        (lambda: model(x[0], x), ValueError, r"'a' has shape \(3,\)"),
        (lambda: model(x, x.astype("int32")), TypeError, "'b' is int32"),
        (lambda: model(x, "text"), TypeError, "'b' is <U4"),
    ]:
        with pytest.raises(error, match=f"{problem}.*{listing}"):
            call()
    with pytest.raises(ValueError, match=r"cannot reshape \(3,\) into.*the model takes 'x'"):
        network(lambda x: x.reshape(-1, 2), x=(None,))(ramp(3))


def test_mistakes_in_building_are_named():
    net, other = tc.Network(), tc.Network()
    x = net.input("x", (None, 3))
    for call, error, message in [
        (lambda: bool(x > 0), TypeError, "control flow"),
        (lambda: np.asarray(x), TypeError, "is traced"),
        (lambda: 1 if x.shape[0] > 1 else 2, TypeError, "is dynamic"),
        (lambda: range(x.shape[0]), TypeError, "is dynamic"),
        (lambda: x + other.input("x", (3,)), ValueError, "different networks"),
        (lambda: net.input("x", (1,)), ValueError, "already has one named 'x'"),
        (lambda: net.input("y", (-1,)), ValueError, "negative"),
        (lambda: x + ramp(4), ValueError, "add: shapes .* cannot be broadcast"),
        (lambda: tc.reshape(x, (-1, -1)), ValueError, "more than one unknown"),
        (lambda: x[:, 3], IndexError, "out of bounds"),
        (lambda: tc.relu(x, out=ramp(2, 3)), TypeError, "cannot be written to an array"),
        (lambda: net.update(x, x), ValueError, "not from this network's state"),
        (net.compile, ValueError, "no output"),
        (lambda: tc.compile(tc.relu, precision="half"), ValueError, "precision is 'half'"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_an_in_place_operator_gives_a_new_value_and_ends_the_old():
    def function(x, reads_the_old):
        y = x * 2
        view = y.T
        y += 1
        return view if reads_the_old else y

    model = tc.compile(function, device="cpu")
    assert_agrees(model(ramp(2, 2), False), ramp(2, 2) * 2 + 1)
    with pytest.raises(ValueError, match="shares memory with the target"):
        model(ramp(2, 2), True)


def test_constants_are_copied_unless_borrowed(backend):
    weight, net = np.ones((64, 64), "float32"), tc.Network()
    x = net.input("x", (64,))
    before = tc.memory_stats("cpu").live_bytes
    borrowed = net.constant(weight, copy=False)
    assert tc.memory_stats("cpu").live_bytes == before
    changing = weight.copy()
    first = x @ changing
    changing *= 2
    net.output("y", tc.stack([first, x @ changing, x @ borrowed]))
    changing[:] = 0
    assert net.compile(device=backend)(np.ones(64, "float32"))[:, 0].tolist() == [64, 128, 64]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_plans_share_weights_that_are_widened_and_packed_once(backend, dtype, rng):
    weight = rng.standard_normal((256, 3, 3, 64)).astype(dtype)
    model = network(lambda x: tc.conv2d(x, weight, stride=2), backend, x=(1, None, 12, 64))
    x = rng.standard_normal((1, 12, 12, 64), "float32")
    assert_agrees(model(x), tc.conv2d(x, weight, stride=2))
    before = tc.memory_stats().live_bytes
    for height in range(3, 12):
        model(x[:, :height])
    assert tc.memory_stats().live_bytes - before < weight.nbytes
    (step,) = [step for step in model.plan(x).steps if step.op == "conv2d"]
    assert "elementwise" not in step.kernel


def test_weights_may_be_inputs(backend, rng):
    model = network(tc.conv2d, backend, x=(1, 5, 5, 3), weight=(4, 3, 3, 3))
    x, weight = rng.standard_normal((1, 5, 5, 3), "f"), rng.standard_normal((4, 3, 3, 3), "f")
    for _ in range(2):
        assert_agrees(model(x, weight), tc.conv2d(x, weight))
        weight *= 2


def test_outputs_outlive_later_runs_and_the_model(backend):
    model = network(lambda x: tc.softmax(x) * 2, backend, x=(None, 5000))
    x, results, expected = ramp(2, 5000) % 7, [], []
    for batch in (1, 2, 1):
        x += x % 3
        results.append(model(x[:batch]))
        expected.append(tc.softmax(x[:batch]) * 2)
    del model
    assert_agrees(results, expected)


def test_a_dropped_model_frees_its_memory_at_once(backend):
    gc.collect()
    gc.disable()
    try:
        before, weight = tc.memory_stats().live_bytes, ramp(256, 256)
        model = network(lambda x: tc.softmax(tc.relu(x @ weight)), backend, x=(None, 256))
        model(weight)
        watch = weakref.ref(model)
        del model
        assert watch() is None
        assert tc.memory_stats().live_bytes == before
    finally:
        gc.enable()


def test_a_new_shape_runs_no_pass_and_plans_are_bounded(monkeypatch):
    def function(x):
        n, width = x.shape
        rows = tc.reshape(tc.tile(x, (1, 2)), (n * 2, -1))[1 : n + 1]
        return tc.divide(tc.pad(rows, ((0, n % 2), (0, 0))), (n * width) ** 0.5)

    model = network(function, x=(None, 4))
    assert model.outputs[0].shape == (None, 4)
    monkeypatch.setattr(stage, "optimize", None)
    monkeypatch.setattr(stage, "_PLAN_BYTES", 0)
    for n in (1, 2, 5, 8, 13, 21, 1):
        assert_agrees(model(ramp(n, 4)), function(ramp(n, 4)))
    assert len(model._executable.plans) == 4


def test_an_index_or_a_split_is_checked_when_its_size_is_known():
    model = network(lambda x: (x[2], *tc.split(x, 2), tc.slice(x, [1], [1])), x=(None,))
    assert [y.tolist() for y in model(ramp(4))] == [2, [0, 1], [2, 3], [1]]
    with pytest.raises(IndexError, match="index 2 is out of bounds"):
        model(ramp(2))
    with pytest.raises(ValueError, match="do not make 2 equal parts"):
        model(ramp(5))


def test_a_size_that_has_to_match_a_fixed_one_may_also_broadcast():
    model = network(lambda x: x + tc.max(x, 1), x=(None, 4))
    for x in (ramp(4, 4), ramp(1, 4)):
        assert_agrees(model(x), x + x.max(1))


def test_an_empty_list_suits_any_dtype_and_a_size_can_be_an_output():
    net = tc.Network()
    (count,) = net.input("ids", (None,), "int32").shape
    net.output("count", count)
    net.output("half", count / 2)
    model = net.compile(device="cpu")
    assert [port.dtype for port in model.outputs] == ["int64", "float32"]
    assert [model(ids) for ids in ([], [7, 8, 9])] == [(0, 0), (3, 1.5)]


@pytest.mark.parametrize("kind", [float, np.float32])
def test_a_static_zero_keeps_its_sign(kind):
    model = tc.compile(tc.divide, device="cpu")
    assert [model(ramp(1) + 1, kind(zero)).item() for zero in (0.0, -0.0)] == [np.inf, -np.inf]


def test_a_function_is_traced_again_only_where_it_must_be():
    traces = []

    @tc.compile(device="cpu")
    def scaled(x, factor=1):
        traces.append(x.shape)
        return x.reshape(x.shape[0], -1) * factor

    for batch in (2, 2, 3, 4, 1, 2):
        assert_agrees(scaled(ramp(batch, 2, 2)), ramp(batch, 4))
    assert len(traces) == 2
    assert scaled.inputs[0].shape == (None, 2, 2)
    integers = np.ones((1, 1), "int32")
    assert [scaled(integers, factor).dtype for factor in (1, 1.0, 1)] == ["i4", "f4", "i4"]
    assert len(traces) == 4
    with pytest.raises(TypeError, match="must be hashable"):
        scaled(integers, {1})


def test_a_function_that_reads_its_sizes_is_traced_for_each():
    model = tc.compile(lambda x: (sum(row for row in x), len(x)), device="cpu")
    for rows in (2, 3, 4, 3):
        total, count = model(ramp(rows, 2))
        assert (total.tolist(), count) == (ramp(rows, 2).sum(0).tolist(), rows)


@pytest.mark.parametrize(
    "factor",
    [
        lambda n: {2: 10, 3: 100}.get(n, 1),
        lambda n: 5 if (n, 1) in {(3, 1)} else 1,
        lambda n: 7 if isinstance(n, int) else 1,
        lambda n: len(f"{n:}"),
        lambda n: (n > 2) + 1,
    ],
)
def test_looking_at_a_size_never_changes_a_result(factor):
    model = tc.compile(lambda x: x * factor(x.shape[0]), device="cpu")
    for size in (2, 3, 10, 2):
        x = np.ones(size, "int32")
        assert_agrees(model(x), x * factor(size))


def test_arguments_and_results_keep_their_structure():
    pair = namedtuple("pair", "low high")

    @tc.compile(device="cpu")
    def inner(x):
        return x + 1

    @tc.compile(device="cpu")
    def function(x, weights):
        y = tc.dequantize(x) * weights["scale"][0]
        return {"range": pair(tc.min(y), tc.max(y)), "q": tc.quantize(inner(y), 0.5), "none": None}

    arguments = {"x": tc.quantize(ramp(3), 0.25), "weights": {"scale": [ramp(3)]}}
    for result in (function(**arguments), function.run(arguments)):
        assert (result["range"].low, result["range"].high, result["none"]) == (0, 4, None)
        assert tc.dequantize(result["q"]).tolist() == [1, 2, 5]
    assert [port.name for port in function.inputs] == ["x.values", "weights.scale.0"]


def test_recurrent_and_detection_operators_trace(backend, rng):
    shapes = {"input_to": (4, 3), "recurrent_to": (4, 4)}
    weights = tc.GRUWeights(**{
        f"{side}_{gate}": rng.standard_normal(shape, "float32")
        for side, shape in shapes.items()
        for gate in ("reset", "update", "new")
    })  # fmt: skip
    anchors = rng.random((5, 4), "float32")

    def function(x):
        outputs, last = tc.gru(x, weights)
        return last, *tc.detection_postprocess(outputs[:, :5], outputs[:, -5:, :3], anchors)

    model = network(function, backend, x=(None, None, 3))
    for steps in (5, 7):
        x = rng.standard_normal((2, steps, 3), "float32")
        assert_agrees(model(x), function(x))


def test_state_lasts_until_reset_and_a_clone_has_its_own(backend):
    net = tc.Network()
    x, total = net.input("x", (2,)), net.state(np.ones(2, "float32"))
    history = net.state(np.zeros((0, 2), "float32"), (None, 2))
    net.update(total, total + x)
    net.update(history, tc.concatenate([history, total[None]]))
    net.output("total", total)
    net.output("history", history)
    model, step = net.compile(device=backend), np.float32([1, 10])
    assert [model(step)[0].tolist() for _ in range(2)] == [[1, 1], [2, 11]]
    twin = model.clone()
    model.verify(step), model.profile(step)
    with pytest.raises(ValueError, match="has shape"):
        model(ramp(3))
    assert twin(step)[0].tolist() == [1, 1]
    assert [y.tolist() for y in model(step)] == [[3, 21], [[1, 1], [2, 11]]]
    model.reset()
    assert [y.tolist() for y in model(step)] == [[1, 1], []]
    assert twin(step)[0].tolist() == [2, 11]


def test_threads_share_a_model(backend, rng):
    weight = rng.standard_normal((64, 64), "float32")
    model = network(lambda x: tc.softmax(tc.tanh(x @ weight) @ weight), backend, x=(None, 64))
    inputs = [rng.standard_normal((200 + i % 5, 64), "float32") for i in range(40)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model, inputs))
    np.testing.assert_equal(results, [model(x) for x in inputs])


def test_a_node_that_a_device_cannot_run_goes_to_the_next(opencl, force):
    def function(x):
        return tc.softmax(tc.astype(tc.cumsum(tc.relu(x), 0, "float64"), "float32"))

    force("device.no_float64")
    model, x = network(function, [opencl, "cpu"], x=(6,)), ramp(6) - 3
    assert_agrees(model(x), function(x))
    steps = {step.op: step for step in model.plan(x).steps}
    assert [steps[op].device for op in ("relu", "cumsum", "softmax")] == [opencl, "cpu", opencl]
    assert f"not on {opencl}: it cannot hold float64" in str(model.plan(x))
    with pytest.raises(tc.UnsupportedError, match=r"cumsum: .* has no float64"):
        network(function, opencl, x=(6,))


def test_a_node_that_needs_float64_inside_goes_to_the_next(opencl, force):
    force("device.no_float64")
    model = network(lambda x: tc.mean(x, dtype="float64") > 1, [opencl, "cpu"], x=(6,))
    assert model(ramp(6))


def test_indices_from_an_array_are_checked_without_a_wait(opencl, launches):
    table = np.arange(12, dtype="float32").reshape(4, 3)
    model = tc.compile(lambda ids: tc.take(table, ids[1:].T, 0), device=opencl)
    ids = np.array([[9, 9], [3, -4]])
    assert_agrees(model(ids), table[ids[1:].T])
    launches()
    model(ids)
    assert sum(name.startswith("transfer") for name in launches()) == 2
    with pytest.raises(IndexError, match="size 4"):
        model(ids[::-1].copy())


def test_auto_never_takes_an_opencl_cpu_and_a_named_device_is_kept(opencl):
    (step,) = network(tc.relu, "auto", x=(4,)).plan().steps
    assert step.device == "cpu"
    assert (
        network(lambda x: tc.relu(x, device=opencl), None, x=(4,)).plan().steps[1].device == opencl
    )
    with pytest.raises(ValueError, match=f"runs on cpu, but a call in it names {opencl}"):
        network(lambda x: tc.relu(x, device=opencl), "cpu", x=(4,))


def layers(x):
    return tc.sum(tc.sin(tc.max_pool2d(tc.conv2d(x, ramp(4, 3, 3, 2) / 500), 2)), 3)


def test_verify_allows_for_rounding_in_complex128(opencl):
    x = np.random.default_rng(0).standard_normal((2, 64))
    assert tc.compile(tc.rfft, device=[opencl, "cpu"]).verify(x)


def test_verify_names_a_planted_wrong_kernel(opencl):
    model, x = network(layers, opencl, x=(1, 8, 8, 2)), ramp(1, 8, 8, 2) / 9
    report = model.verify(x)
    assert report
    assert [step.op for step in report.steps] == [step.op for step in model.plan(x).steps]
    native.plant_fault(" sin(", " cos(")
    try:
        report = model.verify(x)
    finally:
        native.plant_fault("", "")
    assert not report
    assert [step.op for step in report.steps if step.diverges] == ["sin"]
    assert "the first to diverge is step 3, sin" in str(report)


def test_profile_gives_a_table_and_a_trace(backend, tmp_path):
    profile = network(layers, backend, x=(1, 32, 32, 2)).profile(ramp(1, 32, 32, 2))
    (conv,) = [step for step in profile.steps if step.op == "conv2d"]
    assert conv.flops == 2 * 30 * 30 * 4 * 18
    assert conv.gflops == pytest.approx(conv.flops / conv.seconds / 1e9)
    assert all(step.seconds > 0 and step.gbps > 0 for step in profile.steps)
    assert "GFLOP/s" in str(profile)
    profile.save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [e["name"] for e in events if e["ph"] == "X"] == [s.label for s in profile.steps]


def test_an_error_in_a_run_names_its_operator_and_the_model_goes_on(backend):
    model = tc.compile(lambda i: tc.take(ramp(4), i) + 1, device=backend)
    with pytest.raises(IndexError, match="take: an index is out of bounds"):
        model(np.array([4]))
    assert model(np.array([3])).tolist() == [4]


def test_a_repeated_run_checks_its_names_and_follows_their_layouts():
    net = tc.Network()
    net.output("difference", net.input("a", (2, 2), "float32") - net.input("b", (2, 2), "float32"))
    model = net.compile("cpu")
    a, b = ramp(2, 2), ramp(2, 2) ** 2
    for inputs in ({"a": a, "b": b}, {"b": b, "a": a}, {"a": a.T, "b": b}) * 2:
        assert_agrees(model.run(inputs)["difference"], inputs["a"] - b)
    for wrong in ({"a": a, "c": b}, {"a": a}, {"a": a, "b": b, "c": b}):
        with pytest.raises(ValueError, match=r"unknown|missing"):
            model.run(wrong)
