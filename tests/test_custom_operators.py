"""Operators that a user registers."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tentacl as tc
from checks import assert_agrees
from onnx_models import model_of
from oracles.litert import like, one_operator, packed
from processes import run

X = np.random.default_rng(0).standard_normal((6, 4), "float32")
SOURCE = """
kernel void cube(global const float* x, global float* y, float plus) {
  const size_t i = get_global_id(0);
  y[i] = x[i] * x[i] * x[i] + plus;
}
kernel void ends(global const float* x, global float* first, global int* sign, int length) {
  const size_t i = get_global_id(0);
  first[i] = x[i * length];
  sign[i] = x[i * length + length - 1] > 0;
}"""


def cube_mirror(x, plus=0):
    return x**3 + plus


def launch_cube(kernels, queue, x, y, plus=0):
    kernels.cube(queue, (x.size,), None, x.data, y.data, np.float32(plus))


def registered_cube(name, mirror=cube_mirror):
    return tc.register_operator(name, mirror, source=SOURCE, launch=launch_cube)


cube = registered_cube("local.Cube")
ends = tc.register_operator(
    "ends",
    lambda x: (x[:, 0], x[:, -1] > 0),
    infer=lambda x: [tc.TensorInfo(x.shape[0], dtype) for dtype in ("float32", "int32")],
    source=SOURCE,
    launch=lambda kernels, queue, x, first, sign: kernels.ends(
        queue, first.shape, None, x.data, first.data, sign.data, np.int32(x.shape[1])
    ),
)


def test_eager_calls(backend):
    assert_agrees(cube(X.T, plus=np.float32(2), device=backend), X.T**3 + 2)
    assert_agrees(cube(X[:0], device=backend), X[:0])
    assert_agrees(ends(X, device=backend), (X[:, 0], (X[:, -1] > 0).astype("int32")))
    t = tc.asarray(X, device=backend)
    cube(t[1:3], out=t[2:4])
    cube(t[0], out=t[5, ::-1])
    assert_agrees(t.numpy(), np.stack([*X[:2], *X[1:3] ** 3, X[4], X[0, ::-1] ** 3]))


def test_threads_share_a_network_of_dynamic_size(backend):
    net = tc.Network()
    x = net.input("x", (None, 4))
    first, sign = ends(cube(x + 1, plus=1) + cube(net.constant(X[0])))
    net.output("y", tc.concatenate([first, cube(first), sign.astype("float32")]))
    model = net.compile(backend)

    def check(rows):
        h = (X[:rows] + 1) ** 3 + 1 + X[0] ** 3
        assert_agrees(model(X[:rows]), np.concatenate([h[:, 0], h[:, 0] ** 3, h[:, -1] > 0]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, [6, 2, 5] * 8))
    assert [step.device for step in model.plan(X).steps if step.op == "custom:ends"] == [backend]


def test_model_files_use_it(backend):
    text = "g (float[n, 4] x) => (float[n, 4] y) { y = local.Cube<plus = 3.0>(x) }"
    assert_agrees(tc.load(model_of(text).SerializeToString(), backend)(X), X**3 + 3)
    content = packed(one_operator("TfCube", [X], [like(X)], {"plus": 4}).model)
    registered_cube("TfCube")
    assert_agrees(tc.load(content, backend)(X), X**3 + 4)


def test_verify_compares_the_kernel_with_the_mirror(opencl):
    wrong = registered_cube("wrong", lambda x: x**3 * 1.01)
    assert tc.compile(lambda x: cube(x + x), opencl).verify(X)
    report = tc.compile(lambda x: wrong(cube(x + x)), opencl).verify(X)
    assert report.first_divergence.op == "custom:wrong"


def test_one_without_opencl_code_runs_on_the_cpu_alone(opencl):
    median = tc.register_operator("median", np.median, infer=lambda x: tc.TensorInfo((), x.dtype))
    with pytest.raises(tc.UnsupportedError, match="no OpenCL code"):
        median(X, device=opencl)
    model = tc.compile(lambda x: median(x + x), [opencl, "cpu"])
    assert_agrees(model(X), np.asarray(np.median(X + X)))


def test_registering_again_replaces_it_and_it_pickles():
    old = tc.register_operator("changing", np.negative)
    model = tc.compile(old, "cpu")
    model(X)
    new = registered_cube("changing")
    assert copy.deepcopy(old) is old
    assert pickle.loads(pickle.dumps(new)) is new
    assert_agrees(new(X), X**3)
    for stale in (old, model):
        with pytest.raises(ValueError, match="has since been registered"):
            stale(X)


def test_any_rule_for_sizes_works_with_dynamic_ones():
    first = tc.register_operator(
        "first", lambda x: x[:4], infer=lambda x: tc.TensorInfo((min(x.shape[0], 4), 4))
    )
    model = tc.compile(lambda x: first(x) @ X.T, "cpu")
    for rows in (2, 3, 6, 2):
        assert_agrees(model(X[:rows]), X[: min(rows, 4)] @ X.T)


def test_launch_must_fill_its_results(opencl):
    lazy = tc.register_operator("lazy", np.copy, launch=lambda kernels, queue, x, y: x)
    with pytest.raises(TypeError, match="must fill the results"):
        lazy(X, device=opencl)


def test_the_mirror_cannot_change_the_input():
    def destructive(x):
        x += 1
        return x

    given = X.copy()
    assert_agrees(tc.register_operator("destructive", destructive)(given), X + 1)
    assert_agrees(given, X)


def test_mistakes_get_clear_errors():
    for attempt, kind, message in [
        (lambda: tc.register_operator("a", np.sum)(X), ValueError, r"shapes \[\(\)\], but"),
        (lambda: tc.register_operator("b", np.exp)([1]), TypeError, "returned float64, but int64"),
        (lambda: tc.compile(tc.register_operator("c", lambda x: {}[1]))(X), KeyError, "1"),
        (lambda: tc.register_operator("d", np.exp, source=""), TypeError, "needs a launch"),
        (lambda: tc.register_operator("e", SOURCE), TypeError, "in place of a function"),
        (lambda: tc.register_operator("f", np.exp, infer=lambda x: (2,))(X), TypeError, "Info"),
        (lambda: cube(X, 2.0), TypeError, "as a keyword parameter"),
        (lambda: cube(X, plus=object()), TypeError, "must be numbers"),
        (lambda: cube(tc.quantize(X, 1.0, 0)), TypeError, "does not take QTensors"),
        (lambda: ends(X, out=X[:, 0].copy()), ValueError, "takes no out"),
        (lambda: tc.compile(lambda x: ends(x, out=x[:, 0]))(X), ValueError, "takes no out"),
        (cube, ValueError, "no result"),
    ]:
        with pytest.raises(kind, match=message):
            attempt()


def test_exit_while_daemon_threads_are_in_one():
    code = """
        import threading, time
        sleepy = tc.register_operator("sleepy", lambda x: time.sleep(1e-4) or x)

        def repeat():
            while True:
                sleepy(np.ones(1 << 16))

        for _ in range(4):
            threading.Thread(target=repeat, daemon=True).start()
        time.sleep(0.2)
        print("leaving")
    """
    assert run(code) == "leaving"
