"""Code that was written for NumPy, on Tensors and in traces."""

from collections import deque

import numpy as np
import pytest

import tentacl as tc
from checks import assert_agrees
from tentacl.ops.numpy_equivalents import EQUIVALENTS

X = np.random.default_rng(0).standard_normal((3, 1, 4), "float32")
FUNCTIONS = {
    "softmax": lambda x: (e := np.exp(x - x.max(axis=-1, keepdims=True))) / e.sum(-1)[..., None],
    "maximum": lambda x: np.maximum(x, 0) + np.minimum(0.5, x),
    "array first": lambda x: X * x - X[0],
    "scalar first": lambda x: np.where(np.float32(0) < x, np.float32(2) * x, x),
    "standardise": lambda x: (x - x.mean(0)) / np.std(x, axis=0) + np.var(x, 2, ddof=1)[..., None],
    "folds": lambda x: np.add.reduce(x) + np.maximum.reduce(x, 2, keepdims=True),
    "accumulate": lambda x: np.add.accumulate(x),
    "clip": lambda x: np.clip(x, -1, None) + x.clip(a_min=0, a_max=1),
    "dot": lambda x: np.dot(x, X[:, 0].T) + np.dot(np.float32(2), x)[..., :3],
    "axes": lambda x: np.moveaxis(np.expand_dims(x.squeeze(1), (0, -1)), 1, -1),
    "flip": lambda x: np.flip(np.swapaxes(x, 0, 2), 0).ravel(),
    "joining": lambda x: np.stack(np.split(np.concatenate([x, X], axis=-1), 2, -1)),
    "sizes": lambda x: np.reshape(x, (np.shape(x)[0], np.size(x, 2))) * np.ndim(x),
    "indices": lambda x: np.take_along_axis(x, np.argsort(x, axis=0), 0),
    "einsum": lambda x: np.einsum("abc,dbc->ad", x, x, optimize=True),
    "like": lambda x: np.zeros_like(x) + np.ones_like(x, "int8") + np.full_like(x, 2.5),
    "truth": lambda x: np.vstack([(x > 1).any(0), np.all(x > -1, 0), np.isfinite(x[0])]),
    "hstack": lambda x: np.hstack([np.hstack([+x, x]).flatten(), x.sum(), X[0, 0]]),
    "astype": lambda x: np.astype(x, "float16").astype("float32", copy=False),
    "norm": lambda x: np.sort(x, kind="stable") / np.linalg.norm(x, axis=-1, keepdims=True),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_tensors_and_traces_give_what_arrays_do(name):
    function = FUNCTIONS[name]
    expected = function(X) if name != "clip" else np.clip(X, -1, None) + X.clip(0, 1)
    assert_agrees(function(tc.asarray(X, device="cpu")).numpy(), expected)
    assert_agrees(tc.compile(function, device="cpu")(X), expected)


@pytest.mark.parametrize(
    "ufunc", [x for x in EQUIVALENTS if isinstance(x, np.ufunc) and not x.signature]
)
def test_each_ufunc_is_the_operator_of_its_name(ufunc):
    takes_floats = any(types.startswith("f") for types in ufunc.types)
    operands = np.array([[1, 2, 5], [3, 2, 1]], "float32" if takes_floats else "int32")
    result = ufunc(*tc.asarray(operands, device="cpu")[: ufunc.nin])
    assert_agrees(result.numpy(), ufunc(*operands[: ufunc.nin]))


def test_results_stay_on_the_device_or_go_to_out(backend):
    t, total = tc.asarray(X, device=backend), X.copy()
    assert np.add(X, t).device == backend
    assert np.add(t, t, out=t) is t
    total += t
    assert_agrees(total, 3 * X)


def test_a_trace_of_ufuncs_is_fused_for_any_size():
    model = tc.compile(lambda x: np.maximum(np.exp(x) - 1, 0) / np.var(x, ddof=1), device="cpu")
    for x in (X, X[:2], X[:1]):
        assert_agrees(model(x), np.maximum(np.exp(x) - 1, 0) / np.var(x, ddof=1))
    assert len(model._traces) == 1
    assert any({"exp", "maximum"} <= set(step.fused) for step in model.plan(X).steps)


def test_what_tentacl_lacks_runs_in_numpy(backend):
    t = tc.asarray(X, device=backend)
    assert_agrees(np.arctan2(t, 1), np.arctan2(X, 1))
    assert_agrees(np.median(t, 0), np.median(X, 0))
    assert_agrees(np.pad(t, 1, "mean"), np.pad(X, 1, "mean"))
    assert_agrees(t.sum(0, initial=5), X.sum(0, initial=5))
    assert_agrees(np.exp(t, dtype="float64"), np.exp(X, dtype="float64"))
    assert np.allclose(t, X)
    assert_agrees(np.dstack(deque([t, t])), np.dstack([X, X]))
    np.add.at(t, [0, 0], 1)
    assert_agrees(t.numpy()[0], X[0] + 2)


def test_a_tensor_of_one_element_is_a_number():
    t = tc.asarray([0.5, 2.75], "float32", device="cpu")
    assert ("ab"[t.argmax()], f"{t.sum():.1f}", round(t.max()), complex(t[0])) == (
        "b",
        "3.2",
        3,
        0.5,
    )
    with pytest.raises(TypeError, match="integers"):
        range(t.sum())


def test_ravel_copies_where_numpy_does():
    t = tc.zeros(4, device="cpu")
    np.ravel(t[::2])[...] = 1
    np.ravel(t[2:])[1] = 2
    assert t.tolist() == [0, 0, 0, 2]


def test_a_write_to_an_argument_is_not_lost_in_silence():
    def step(w, g):
        w -= g
        return w if g.ndim else g

    assert_agrees(tc.compile(step, "cpu")(X, X), 0 * X)
    with pytest.raises(TypeError, match="writes to its argument 'w'"):
        tc.compile(step, "cpu")(X, X[0, 0, 0, ...])


@pytest.mark.filterwarnings("error")
def test_a_function_may_round_its_sizes():
    model = tc.compile(lambda x: x * np.ceil(x.shape[0] / 2), "cpu")
    assert [model(np.ones((k, k + 1), "f"))[0, 0] for k in (3, 4, 5, 6)] == [2, 2, 3, 3]


def test_numpy_never_writes_to_a_copy(opencl):
    t = tc.asarray(X, device=opencl)
    for write in (lambda: np.copyto(t, 0), lambda: np.tan(X, out=t)):
        with pytest.raises(ValueError, match="read-only"):
            write()
    on_cpu = t.to("cpu")
    np.copyto(on_cpu, 7)
    assert set(on_cpu.numpy().flat) == {7}


@pytest.mark.parametrize(
    ("function", "message"),
    [(np.tan, "np.tan cannot be"), (lambda x: x.sum(initial=1), "np.sum with initial cannot be")],
)
def test_what_tentacl_lacks_cannot_be_traced(function, message):
    with pytest.raises(TypeError, match=message):
        tc.compile(function, device="cpu")(X)
